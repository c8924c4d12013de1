#pragma once

#include <optional>

#include "link/link.hpp"
#include "link/shm/control_socket.hpp"
#include "link/shm/ring/ring.hpp"

namespace sennit::detail::shm {

/// The ring from one peer.
class Inbound {
 public:
  /// `unsettled` is raised when settle() is needed.
  Inbound(Peer peer, SharedSocket socket, RingMemory memory, bool& unsettled)
      : ring_(std::move(memory)), peer_(peer), socket_(std::move(socket)), doorbell_(unsettled) {}

  [[nodiscard]] const Fd& socket() const { return *socket_; }
  [[nodiscard]] const SharedSocket& shared_socket() const { return socket_; }
  /// After News::moved.
  void move_to(SharedSocket socket) { socket_ = std::move(socket); }
  [[nodiscard]] std::uint64_t position() const { return ring_.position(); }

  [[nodiscard]] bool ready() const { return ring_.ready() && !stalled_; }
  /// Hands the sink a bounded number of records. ready() must hold.
  void read(Sink& sink);

  enum class News : std::uint8_t { none, retry_later, moved, ended, corrupt };
  News read_socket(Sink& sink);
  /// The file that is next on the socket has been used. If this fails, read_socket() removes it.
  bool discard_message();
  void settle() { doorbell_.repeat(*socket_); }

  [[nodiscard]] bool writer_closed() const { return ring_.control().writer_closed.load() != 0; }
  /// Tells the writer that its memory cannot be read from here.
  void note_pulls_denied() { ring_.control().pulls_denied.store(1, std::memory_order_relaxed); }

  /// Asks for the doorbell at the next record. The writer clears the request when it rings.
  void set_asleep(bool asleep) { ring_.control().reader_asleep.store(asleep ? 1 : 0); }
  [[nodiscard]] bool asleep() const { return ring_.control().reader_asleep.load() != 0; }

 private:
  [[nodiscard]] bool is_frame(const RingReader::Record& record) const {
    return record.kind == RecordKind::frame && record.bytes.size() <= ring_.max_record();
  }
  void read_many(Sink& sink);
  bool read_other(Sink& sink, const RingReader::Record& record);
  template <typename Arrived>
  bool await(Sink& sink, const Arrived& arrived);
  bool await_windows(Sink& sink, std::uint64_t count);
  Status map_window(Sink& sink, const Peeked& message);
  bool adopt_window(Sink& sink, const Peeked& message);
  void wake_writer() { doorbell_.wake_if(ring_.control().writer_asleep, *socket_); }
  Status adopt(const Peeked& message);

  RingReader ring_;
  Peer peer_;
  bool stalled_ = false;  // At a record whose file has not come, or at a corrupt one.
  bool message_used_ = false;
  bool socket_ended_ = false;
  SharedSocket socket_;
  Doorbell doorbell_;
  std::optional<RingMemory> next_;
  Mapping bounce_pool_;
  std::shared_ptr<const Mapping> liveness_;
  std::uint64_t windows_ = 0;  // Those that have come, whether or not they could be mapped.
  int window_tries_ = 0;
};

}  // namespace sennit::detail::shm
