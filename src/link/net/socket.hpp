#pragma once

#include <sys/uio.h>

#include <atomic>
#include <optional>
#include <span>

#include "base/os/fd.hpp"
#include "link/hello.hpp"
#include "link/net/interfaces.hpp"
#include "sennit/operation.hpp"

namespace sennit::detail::net {

/// Sockets that listen at all of `places`, where an empty address is every address of both families. They
/// share the first port from `port` to `last` that is free at each. Port 0 is any. Sets `port`. Empty, with
/// errno set, on failure.
std::vector<Fd> listen_at(std::span<const Candidate> places, std::uint16_t& port, std::uint16_t last);

/// What an errno from a connection says of the peer.
Errc fate_of(int error);

class Socket {
 public:
  /// Keepalive probes end the connection within `silence`.
  Socket(Fd fd, Duration silence);

  [[nodiscard]] const Fd& fd() const { return fd_; }

  /// Starts a connection. Returns 0 or errno.
  int connect(const Candidate& candidate, std::uint16_t port);

  /// Queues a hello ahead of all other writes.
  void introduce(const Hello& hello);
  /// Writes what is left of that hello. Returns whether all of it has gone.
  bool write_hello();
  [[nodiscard]] bool owes_hello() const { return hello_left_ > 0; }
  /// Best effort, for a connection that is about to be closed.
  void write_last(Bytes bytes);

  /// These return the bytes moved, or 0 if they are to be tried later, or -1 at the end of the stream or on
  /// failure. After a failed write, reads end too once they have had what has come.
  ssize_t write(std::span<const iovec> pieces);
  ssize_t write(Bytes bytes);
  ssize_t read(std::span<const iovec> pieces);
  ssize_t read(MutableBytes bytes);
  /// Whether the last write failed although the socket may have room, so that epoll cannot say when to retry.
  [[nodiscard]] bool starved() const { return starved_; }
  /// The first error of either direction: the kernel reports it only once, to whichever asks first.
  [[nodiscard]] int error() const { return error_.load(std::memory_order_relaxed); }

  /// About how many bytes a write would take now.
  [[nodiscard]] std::size_t room() const;
  /// Bytes written that the peer's host has not acknowledged. gVisor cannot say.
  [[nodiscard]] std::optional<std::size_t> unacknowledged() const;
  /// Ends the writing. Returns whether the peer's host has acknowledged that, and so every byte before it.
  bool finish();
  /// Whether retransmissions or window probes have gone unanswered for `silence`. The kernel of a peer that
  /// is merely stopped answers them, which is why TCP_USER_TIMEOUT would be wrong.
  [[nodiscard]] bool unanswered(Duration silence) const;

 private:
  ssize_t send_pieces(std::span<const iovec> pieces);
  ssize_t outcome(ssize_t result);
  void note_error(int error);

  Fd fd_;
  std::atomic<int> error_{0};
  std::size_t hello_left_ = 0;
  bool starved_ = false;
  Hello hello_;
};

/// How soon to repeat a call that met a transient error.
inline constexpr Duration retry_delay = std::chrono::milliseconds(1);

/// Non-blocking, of the address's family. Empty, with errno set, on failure.
Fd open_socket(const Ip& ip);

inline iovec to_iovec(Bytes bytes) { return {const_cast<std::byte*>(bytes.data()), bytes.size()}; }

}  // namespace sennit::detail::net
