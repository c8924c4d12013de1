#include "link/net/socket.hpp"

#include <linux/sock_diag.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <algorithm>
#include <cstring>

#include "base/bytes.hpp"

namespace sennit::detail::net {
namespace {

struct SocketAddress {
  union {
    sockaddr any;
    sockaddr_in v4;
    sockaddr_in6 v6;
  };
  socklen_t size;

  SocketAddress(const Ip& ip, std::uint16_t port, unsigned scope)
      : v6{}, size(ip.is_v4() ? sizeof v4 : sizeof v6) {
    if (ip.is_v4()) {
      v4.sin_family = AF_INET;
      v4.sin_port = htons(port);
      std::memcpy(&v4.sin_addr, &ip.octets[12], sizeof v4.sin_addr);
    } else {
      v6.sin6_family = AF_INET6;
      v6.sin6_port = htons(port);
      v6.sin6_scope_id = scope;
      std::memcpy(&v6.sin6_addr, ip.octets.data(), sizeof v6.sin6_addr);
    }
  }
};

/// For calls that cannot be retried later.
constexpr int most_tries = 8;

void set_option(const Fd& socket, int level, int name, int value) {
  for (int tries = 0; tries < most_tries; ++tries) {
    if (setsockopt(socket.get(), level, name, &value, sizeof value) == 0 || !is_transient(errno)) return;
  }
}

/// The C library's tcp_info ends long before the kernel's does.
struct TcpInfo {
  static constexpr std::size_t window_at = 228;

  tcp_info known;
  std::array<std::byte, window_at + sizeof(std::uint32_t)> rest;

  /// tcpi_snd_wnd, or 0 before Linux 5.4.
  [[nodiscard]] std::uint32_t window() const { return load<std::uint32_t>(&bytes_of(*this)[window_at]); }
};

/// Sets `port`, if that was 0. Empty, with errno set, on failure.
Fd listen_at_one(const Candidate& place, std::uint16_t& port) {
  Ip ip = place.ip;
  Fd socket = open_socket(ip);
  if (!socket && ip.empty() && fate_of(errno) != Errc::no_resources && !is_transient(errno))
    socket = open_socket(ip = Ip::any_v4());
  if (!socket) return socket;
  if (ip.empty()) set_option(socket, IPPROTO_IPV6, IPV6_V6ONLY, 0);
  // An interface's new IPv6 address cannot be bound otherwise until it has been found to be unique.
  if (place.on_link && !ip.is_v4()) set_option(socket, IPPROTO_IP, IP_FREEBIND, 1);
  // So that a restart need not wait for old connections to time out. Then it is listen() that finds a rival.
  if (port != 0) set_option(socket, SOL_SOCKET, SO_REUSEADDR, 1);
  SocketAddress address(ip, port, place.scope);
  if (bind(socket.get(), &address.any, address.size) != 0 || listen(socket.get(), SOMAXCONN) != 0 ||
      getsockname(socket.get(), &address.any, &address.size) != 0)
    return {};
  // Only now for a port that the kernel has picked, or it could have given the same to a rival.
  if (port == 0) set_option(socket, SOL_SOCKET, SO_REUSEADDR, 1);
  port = ntohs(ip.is_v4() ? address.v4.sin_port : address.v6.sin6_port);
  return socket;
}

iovec to_iovec(Bytes bytes) { return {const_cast<std::byte*>(bytes.data()), bytes.size()}; }

Ip ip_of(const Fd& socket, int (*which)(int, sockaddr*, socklen_t*)) {
  for (int tries = 0; tries < most_tries; ++tries) {
    SocketAddress address(Ip{}, 0, 0);
    if (which(socket.get(), &address.any, &address.size) == 0) return Ip::of(address.any);
    if (!is_transient(errno)) break;
  }
  return {};
}

msghdr message_of(std::span<const iovec> pieces) {
  msghdr message{};
  message.msg_iov = const_cast<iovec*>(pieces.data());
  message.msg_iovlen = pieces.size();
  return message;
}

}  // namespace

Fd open_socket(const Ip& ip) {
  return Fd(socket(ip.is_v4() ? AF_INET : AF_INET6, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
}

std::vector<Fd> listen_at(std::span<const Candidate> places, std::uint16_t& port, std::uint16_t last) {
  for (int tries = 1;;) {
    std::vector<Fd> sockets;
    std::uint16_t shared = port;
    for (const Candidate& place : places) {
      Fd socket = listen_at_one(place, shared);
      if (!socket) break;
      sockets.push_back(std::move(socket));
    }
    if (sockets.size() == places.size()) {
      port = shared;
      return sockets;
    }
    // A port that the kernel has picked for one address may be taken at another.
    const bool again = is_transient(errno) || (errno == EADDRINUSE && port == 0);
    if (again ? ++tries > most_tries : errno != EADDRINUSE || port++ >= last) return {};
  }
}

Errc fate_of(int error) {
  switch (error) {
    case 0:
    case ECONNREFUSED:
    case ECONNRESET:
    case EPIPE: return Errc::peer_died;
    case EMFILE:
    case ENFILE:
    case ENOMEM:
    case ENOBUFS: return Errc::no_resources;
    default: return Errc::peer_unreachable;
  }
}

Socket::Socket(Fd fd, Duration silence) : fd_(std::move(fd)) {
  set_option(fd_, IPPROTO_TCP, TCP_NODELAY, 1);
  if (silence == forever) return;
  // The kernel's timers may run late by an eighth.
  const auto seconds =
      static_cast<int>(std::min<std::int64_t>(silence / 8 * 7 / std::chrono::seconds(1), 32767));
  const int interval = std::max(seconds / 6, 1);
  const int idle = std::max(seconds / 3, 1);
  set_option(fd_, SOL_SOCKET, SO_KEEPALIVE, 1);
  set_option(fd_, IPPROTO_TCP, TCP_KEEPIDLE, idle);
  set_option(fd_, IPPROTO_TCP, TCP_KEEPINTVL, interval);
  set_option(fd_, IPPROTO_TCP, TCP_KEEPCNT, std::max((seconds - idle) / interval, 1));
}

int Socket::connect(const Candidate& candidate, std::uint16_t port) {
  const SocketAddress address(candidate.ip, port, candidate.scope);
  return ::connect(fd_.get(), &address.any, address.size) == 0 || errno == EINPROGRESS ? 0 : errno;
}

void Socket::note_error(int error) {
  int none = 0;
  error_.compare_exchange_strong(none, error, std::memory_order_relaxed);
}

Ip Socket::local_ip() const { return ip_of(fd_, getsockname); }

Ip Socket::peer_ip() const { return ip_of(fd_, getpeername); }

std::ptrdiff_t Socket::outcome(ssize_t result) {
  if (result > 0) return result;
  if (result < 0 && is_transient(errno)) return 0;
  if (result < 0) note_error(errno);
  return -1;
}

std::ptrdiff_t Socket::write(std::span<const Bytes> pieces) {
  std::ptrdiff_t result = 0;
  if (pieces.size() == 1) {
    result = outcome(send(fd_.get(), pieces[0].data(), pieces[0].size(), MSG_NOSIGNAL));
  } else {
    std::array<iovec, max_segments + 8> vector;
    pieces = pieces.first(std::min(pieces.size(), vector.size()));
    std::ranges::transform(pieces, vector.begin(), to_iovec);
    const msghdr message = message_of({vector.data(), pieces.size()});
    result = outcome(sendmsg(fd_.get(), &message, MSG_NOSIGNAL));
  }
  starved_ = result == 0 && errno != EAGAIN;
  connected_ |= result > 0;
  // Only reads report a connection as lost, and an error such as EFAULT would not end them.
  if (result < 0) shut();
  return result;
}

std::ptrdiff_t Socket::read(const ReadBuffers& into) {
  const auto scatter = [&] {
    const std::array pieces{to_iovec(into.direct), to_iovec(into.ahead)};
    msghdr message = message_of(pieces);
    return recvmsg(fd_.get(), &message, 0);
  };
  const std::ptrdiff_t result =
      outcome(into.direct.empty() ? recv(fd_.get(), into.ahead.data(), into.ahead.size(), 0) : scatter());
  if (result < 0) ended_ = true;
  return result;
}

std::optional<std::byte> Socket::peek() {
  std::byte next{};
  const std::ptrdiff_t result = outcome(recv(fd_.get(), &next, 1, MSG_PEEK));
  if (result < 0) ended_ = true;
  return result > 0 ? std::optional(next) : std::nullopt;
}

void Socket::shut() { shutdown(fd_.get(), SHUT_RDWR); }

std::size_t Socket::room() const {
  std::array<std::uint32_t, SK_MEMINFO_VARS> memory{};
  socklen_t size = sizeof memory;
  getsockopt(fd_.get(), SOL_SOCKET, SO_MEMINFO, memory.data(), &size);
  return memory[SK_MEMINFO_SNDBUF] - std::min(memory[SK_MEMINFO_SNDBUF], memory[SK_MEMINFO_WMEM_QUEUED]);
}

std::optional<std::size_t> Socket::unacknowledged() const {
  int bytes = 0;
  if (ioctl(fd_.get(), SIOCOUTQ, &bytes) != 0) return std::nullopt;
  return static_cast<std::size_t>(bytes);
}

Socket::Health Socket::health() const {
  TcpInfo all{};
  socklen_t size = sizeof all;
  if (getsockopt(fd_.get(), IPPROTO_TCP, TCP_INFO, &all, &size) != 0) return {};
  const tcp_info& info = all.known;
  return {.unanswered = info.tcpi_retransmits >= 2 || info.tcpi_probes >= 2,
          .silence = std::chrono::milliseconds(std::min(info.tcpi_last_ack_recv, info.tcpi_last_data_recv)),
          .window_closed = info.tcpi_unacked == 0 && all.window() < info.tcpi_snd_mss,
          .round_trip = std::chrono::microseconds(info.tcpi_rtt),
          .retransmit_timeout = std::chrono::microseconds(info.tcpi_rto),
          .retransmits = info.tcpi_total_retrans};
}

}  // namespace sennit::detail::net
