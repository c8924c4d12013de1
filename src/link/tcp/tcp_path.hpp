#pragma once

#include <optional>

#include "base/list.hpp"
#include "link/host.hpp"
#include "link/net/dial.hpp"
#include "link/path.hpp"

namespace sennit::detail::tcp {

class Poller;

/// A path over a stream's own TCP connection. The kernel acknowledges and buffers for it, so only the
/// endpoint's thread reads it, without the link's lock, and straight into the user's buffers.
class TcpPath final : public Path, public ListNode<TcpPath>, Reactor::Handler {
 public:
  static constexpr Traits tuning{.eager_limit = 64 << 10,
                                 .least_slice = 64 << 10,
                                 .most_slice = 1 << 20,
                                 .most_pushed = 1 << 20,
                                 .most_batch = 256 << 10,
                                 .aligns_bodies = true};

  /// Takes what the path reads.
  class Reader {
   public:
    virtual ReadBuffers next_buffers(Sink& sink, MutableBytes scratch) = 0;
    /// False if the bytes break the framing. Throws std::bad_alloc.
    virtual bool on_read(Sink& sink, const ReadBuffers& buffers, std::size_t size) = 0;
    virtual void on_end(Errc how) = 0;

   protected:
    ~Reader() = default;
  };

  /// `dialled` is the peer whose answer to our hello has yet to be read, if there is one.
  TcpPath(Owner& owner, Reader& reader, Poller& poller, std::shared_ptr<net::Socket> socket,
          std::optional<Incarnation> dialled)
      : Path(owner, tuning),
        reader_(reader),
        poller_(poller),
        socket_(std::move(socket)),
        dialled_(dialled) {}
  ~TcpPath() override { stop_reading(); }

  [[nodiscard]] std::size_t room() const override;
  std::size_t write(std::span<const Bytes> pieces) override;
  void seek_confirmation(bool finished) override;
  Time advance() override;
  [[nodiscard]] bool waiting() const override { return confirmed_ < written_; }
  /// The first call starts the reading.
  void report(Sink& sink, Peer peer) override;

  /// Whether the last write left bytes over. Nothing announces room to a caller that spins.
  [[nodiscard]] bool clogged() const { return clogged_ && socket_->error() == 0; }

  // For the endpoint's thread.
  void stop_reading();
  /// Has room in the socket end the endpoint's next sleep.
  void watch_for_room();
  /// For a path that has been given its last byte: whether the peer's ack of the FIN is all that could
  /// confirm its bytes, as on gVisor, and has yet to come.
  bool awaits_last_ack();

 private:
  friend Poller;

  void on_ready(std::uint32_t events) override;
  /// Returns whether anything had come.
  bool read(Sink& sink);
  Errc check_answer();

  Reader& reader_;
  Poller& poller_;
  std::shared_ptr<net::Socket> socket_;
  std::optional<Incarnation> dialled_;
  net::HelloReader answer_;
  Peer peer_ = any_peer;
  std::uint64_t written_ = 0;
  Time clogged_since_ = never;
  List<TcpPath>* list_ = nullptr;  // Which of the Poller's it is in.
  std::uint32_t events_ = 0;       // What epoll watches it for.
  bool reading_ = false;
  bool clogged_ = false;
  bool misdirected_ = false;  // What was written went to nobody, or to the wrong endpoint.
};

}  // namespace sennit::detail::tcp
