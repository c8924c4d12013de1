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

std::optional<tcp_info> info_of(const Fd& socket) {
  tcp_info info{};
  socklen_t size = sizeof info;
  return getsockopt(socket.get(), IPPROTO_TCP, TCP_INFO, &info, &size) == 0 ? std::optional(info)
                                                                            : std::nullopt;
}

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

ssize_t Socket::outcome(ssize_t result) {
  if (result > 0) return result;
  if (result < 0 && is_transient(errno)) return 0;
  if (result < 0) note_error(errno);
  return -1;
}

ssize_t Socket::send_pieces(std::span<const iovec> pieces) {
  const msghdr message = message_of(pieces);
  const ssize_t result =
      outcome(pieces.size() == 1 ? send(fd_.get(), pieces[0].iov_base, pieces[0].iov_len, MSG_NOSIGNAL)
                                 : sendmsg(fd_.get(), &message, MSG_NOSIGNAL));
  starved_ = result == 0 && errno != EAGAIN;
  // Only reads report a peer as gone, and an error such as EFAULT would not end them.
  if (result < 0) shutdown(fd_.get(), SHUT_RDWR);
  return result;
}

void Socket::introduce(const Hello& hello) {
  hello_ = hello;
  hello_left_ = sizeof hello;
}

bool Socket::write_hello() {
  if (hello_left_ == 0) return true;
  const ssize_t written = send_pieces(std::array{to_iovec(bytes_of(hello_).last(hello_left_))});
  if (written > 0) hello_left_ -= static_cast<std::size_t>(written);
  return hello_left_ == 0;
}

void Socket::write_last(Bytes bytes) {
  for (int tries = 0; tries < most_tries && !bytes.empty(); ++tries) {
    const ssize_t written = write(bytes);
    if (written < 0) return;
    bytes = bytes.subspan(static_cast<std::size_t>(written));
  }
}

ssize_t Socket::write(std::span<const iovec> pieces) {
  if (hello_left_ > 0 && !write_hello()) [[unlikely]]
    return error() != 0 ? -1 : 0;
  return send_pieces(pieces);
}

ssize_t Socket::write(Bytes bytes) { return write(std::array{to_iovec(bytes)}); }

ssize_t Socket::read(std::span<const iovec> pieces) {
  if (pieces.size() == 1) return outcome(recv(fd_.get(), pieces[0].iov_base, pieces[0].iov_len, 0));
  msghdr message = message_of(pieces);
  return outcome(recvmsg(fd_.get(), &message, 0));
}

ssize_t Socket::read(MutableBytes bytes) { return read(std::array{to_iovec(bytes)}); }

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

bool Socket::finish() {
  shutdown(fd_.get(), SHUT_WR);
  const std::optional<tcp_info> info = info_of(fd_);
  if (!info) return false;
  if (info->tcpi_state != TCP_CLOSE)
    return info->tcpi_state == TCP_FIN_WAIT2 || info->tcpi_state == TCP_TIME_WAIT;
  // A reset leads to this state too, but leaves an error.
  int pending = 0;
  socklen_t size = sizeof pending;
  if (getsockopt(fd_.get(), SOL_SOCKET, SO_ERROR, &pending, &size) != 0) return false;
  note_error(pending);
  return error() == 0;
}

bool Socket::unanswered(Duration silence) const {
  const std::optional<tcp_info> info = info_of(fd_);
  return info && (info->tcpi_retransmits >= 2 || info->tcpi_probes >= 2) &&
         std::chrono::milliseconds(std::min(info->tcpi_last_ack_recv, info->tcpi_last_data_recv)) >= silence;
}

}  // namespace sennit::detail::net
