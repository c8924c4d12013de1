#pragma once

#include "base/list.hpp"
#include "link/path.hpp"
#include "link/tcp/rails.hpp"

namespace sennit::detail::tcp {

class Poller;

/// A stream's own TCP connections, as its path or under its control channel.
///
/// The kernel buffers for a path, so only the endpoint's thread reads it, without the link's lock, and
/// straight into the user's buffers.
class TcpPath final : public Path, public ListNode<TcpPath>, Reactor::Handler {
 public:
  static constexpr Traits tuning{.eager_limit = 64 << 10,
                                 .least_slice = 64 << 10,
                                 .most_slice = 1 << 20,
                                 .most_pushed = 1 << 20,
                                 .most_batch = 256 << 10,
                                 .aligns_bodies = true};

  class Client {
   public:
    /// Calls read() with a reader for the sink. Returns whether anything had come.
    virtual bool read_into(Sink& sink) = 0;

   protected:
    ~Client() = default;
  };

  /// Throws std::bad_alloc.
  TcpPath(Owner& owner, Client& client, Poller& poller, const Contact& peer, const Rails::Origin& origin);
  ~TcpPath() override { stop_reading(); }

  [[nodiscard]] std::size_t room() const override;
  std::size_t write(std::span<const Bytes> pieces) override;
  std::size_t write_and_keep(std::span<const Bytes> pieces, Chunk& first, bool lent) override;
  [[nodiscard]] bool clogged() const override { return stream_.clogged(); }
  void seek_confirmation() override;
  Time advance() override;
  [[nodiscard]] bool waiting() const override { return confirmed_ < stream_.written(); }
  /// The first call starts the reading.
  void report(Sink& sink, Peer peer) override;

  resume::ResumableStream& stream() { return stream_; }
  Rails& rails() { return rails_; }
  /// Whether it needs advance() soon. Nothing announces room to a caller that spins.
  [[nodiscard]] bool wants_room() const { return refused_ || clogged(); }

  struct Reading {
    bool worked = false;
    bool unfinished = false;
    bool wants_tick = false;
    Errc fate = Errc::ok;
  };
  Reading read(resume::ResumableStream::Reader& reader, MutableBytes scratch) noexcept;

  // For the endpoint's thread.
  /// See Rails::tick().
  Time tick(Time now) noexcept;
  /// Whether it is in the middle of read(), and so must keep its connections.
  [[nodiscard]] bool being_read() const { return being_read_; }
  void stop_reading();
  /// Has room in a socket end the endpoint's next sleep.
  void watch_for_room();

 private:
  friend Poller;

  void on_ready(std::uint32_t events) override;
  std::size_t note_write(bool taken, std::span<const Bytes> pieces);

  Client& client_;
  Poller& poller_;
  resume::ResumableStream stream_;
  Rails rails_;
  Time clogged_since_ = never;
  List<TcpPath>* list_ = nullptr;  // Which of the Poller's it is in.
  bool watched_ = false;           // By epoll.
  bool polled_ = false;            // By the Poller.
  bool being_read_ = false;
  bool refused_ = false;
};

}  // namespace sennit::detail::tcp
