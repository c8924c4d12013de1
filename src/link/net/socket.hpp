#pragma once

#include <atomic>
#include <optional>
#include <span>

#include "base/clock.hpp"
#include "base/os/fd.hpp"
#include "link/duplex.hpp"
#include "link/net/interfaces.hpp"
#include "sennit/operation.hpp"

namespace sennit::detail::net {

/// Sockets that listen at all of `places`, where an empty address is every address of both families. They
/// share the first port from `port` to `last` that is free at each. Port 0 is any. Sets `port`. Empty, with
/// errno set, on failure.
std::vector<Fd> listen_at(std::span<const Candidate> places, std::uint16_t& port, std::uint16_t last);

/// What an errno from a connection says of the peer.
Errc fate_of(int error);

class Socket final : public Duplex {
 public:
  /// Keepalive probes end the connection within `silence`.
  Socket(Fd fd, Duration silence);

  [[nodiscard]] const Fd& fd() const { return fd_; }

  /// Starts a connection. Returns 0 or errno.
  int connect(const Candidate& candidate, std::uint16_t port);

  /// Whether the kernel has taken a byte, which it does only once the connection is made.
  [[nodiscard]] bool connected() const { return connected_; }
  /// Empty if the kernel will not say.
  [[nodiscard]] Ip local_ip() const;
  [[nodiscard]] Ip peer_ip() const;

  std::ptrdiff_t write(std::span<const Bytes> pieces) override;
  std::ptrdiff_t read(const ReadBuffers& into) override;
  bool flush() override { return true; }
  [[nodiscard]] std::size_t room() const override;
  [[nodiscard]] std::optional<std::size_t> unacknowledged() const override;

  /// The next byte, which stays to be read. Nothing if there is none.
  std::optional<std::byte> peek();
  /// Whether a read has found the end, or an error.
  [[nodiscard]] bool ended() const { return ended_; }
  /// Takes nothing more in. What has come can still be read.
  void shut();
  /// Whether the last write failed although the socket may have room, so that epoll cannot say when to retry.
  [[nodiscard]] bool starved() const { return starved_; }
  /// The first error of either direction: the kernel reports it only once, to whichever asks first.
  [[nodiscard]] int error() const { return error_.load(std::memory_order_relaxed); }
  void note_error(int error);

  struct Health {
    /// Retransmissions or probes go unanswered. The kernel of a peer that is merely stopped answers them,
    /// which is why TCP_USER_TIMEOUT would be wrong.
    bool unanswered = false;
    Duration silence{};  ///< Since the peer's host was last heard.
    bool window_closed = false;
    Duration round_trip{};
    Duration retransmit_timeout{};
    std::uint32_t retransmits = 0;
  };
  [[nodiscard]] Health health() const;

 private:
  std::ptrdiff_t outcome(ssize_t result);

  Fd fd_;
  std::atomic<int> error_{0};
  bool connected_ = false;
  bool starved_ = false;
  bool ended_ = false;
};

/// How soon to repeat a call that met a transient error.
inline constexpr Duration retry_delay = std::chrono::milliseconds(1);

/// Non-blocking, of the address's family. Empty, with errno set, on failure.
Fd open_socket(const Ip& ip);

}  // namespace sennit::detail::net
