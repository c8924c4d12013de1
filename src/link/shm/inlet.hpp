#pragma once

#include <optional>

#include "link/link.hpp"
#include "link/shm/doorway.hpp"
#include "link/shm/ring.hpp"

namespace sennit::detail::shm {

/// The ring from one peer.
class Inlet {
 public:
  Inlet(Peer peer, Fd socket, RingMemory memory)
      : ring_(std::move(memory)), peer_(peer), socket_(std::move(socket)) {}

  [[nodiscard]] const Fd& socket() const { return socket_; }
  [[nodiscard]] std::uint64_t position() const { return ring_.position(); }

  [[nodiscard]] bool ready() const { return ring_.ready() && !stalled_; }
  /// Hands the sink a bounded number of records. ready() must hold.
  void read(Sink& sink);

  /// What the socket holds.
  enum class News : std::uint8_t { none, retry_later, ended, corrupt };
  News read_socket(Sink& sink);

  /// Asks for the bell when there is a record. The writer withdraws the request when it rings.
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
  void adopt_window(Sink& sink, const Knock& knock);
  Status adopt(const Knock& knock);

  RingReader ring_;
  Peer peer_;
  bool stalled_ = false;  // At a record whose file has not come, or at a corrupt one.
  Fd socket_;
  std::optional<RingMemory> next_;
  Mapping depot_;
  std::shared_ptr<const Mapping> lifeline_;
};

}  // namespace sennit::detail::shm
