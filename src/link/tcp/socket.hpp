#pragma once

// TCP sockets as the kernel has them.

#include <sys/uio.h>

#include <atomic>
#include <span>

#include "base/fd.hpp"
#include "link/tcp/interfaces.hpp"
#include "sennit/operation.hpp"

namespace sennit::detail::tcp {

/// A socket that listens at `ip`, or for an empty one at every address of both families, and at the first
/// free port from `port` to `last`. Port 0 is any. Sets `port`. Empty, with errno set, on failure.
Fd listen_at(Ip ip, std::uint16_t& port, std::uint16_t last);

/// What an errno from a connection says of the peer.
Errc fate_of(int error);

class Socket {
 public:
  /// Keepalive probes end the connection within `silence`.
  Socket(Fd fd, Duration silence);

  [[nodiscard]] const Fd& fd() const { return fd_; }

  /// Starts a connection. Returns 0 or errno.
  int connect(const Candidate& candidate, std::uint16_t port);

  /// These return the bytes moved, or 0 if they would block, or -1 at the end of the stream or on failure.
  ssize_t write(std::span<const iovec> pieces);
  ssize_t write(Bytes bytes);
  ssize_t read(std::span<const iovec> pieces);
  ssize_t read(MutableBytes bytes);
  /// The first error of either direction: the kernel reports it only once, to whichever asks first.
  [[nodiscard]] int error() const { return error_.load(std::memory_order_relaxed); }

  /// About how many bytes a write would take now.
  [[nodiscard]] std::size_t room() const;
  /// Bytes written that the peer's host has not acknowledged.
  [[nodiscard]] std::size_t unacknowledged() const;
  /// Whether retransmissions or window probes have gone unanswered for `silence`. The kernel of a peer that
  /// is merely stopped answers them, which is why TCP_USER_TIMEOUT would be wrong.
  [[nodiscard]] bool unanswered(Duration silence) const;

 private:
  ssize_t outcome(ssize_t result);

  Fd fd_;
  std::atomic<int> error_{0};
};

/// Non-blocking, of the address's family. Empty, with errno set, on failure.
Fd open_socket(const Ip& ip);

inline iovec to_iovec(Bytes bytes) { return {const_cast<std::byte*>(bytes.data()), bytes.size()}; }

}  // namespace sennit::detail::tcp
