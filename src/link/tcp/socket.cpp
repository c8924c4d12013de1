#include "link/tcp/socket.hpp"

#include <linux/sock_diag.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <algorithm>
#include <cstring>

namespace sennit::detail::tcp {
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

void set_option(const Fd& socket, int level, int name, int value) {
  setsockopt(socket.get(), level, name, &value, sizeof value);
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

Fd listen_at(Ip ip, std::uint16_t& port, std::uint16_t last) {
  for (;; ++port) {
    Fd socket = open_socket(ip);
    if (!socket && ip.empty()) socket = open_socket(ip = Ip::any_v4());
    if (!socket) return socket;
    if (ip.empty()) set_option(socket, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    // So that a restart need not wait for old connections to time out. Then it is listen() that finds a
    // rival.
    if (port != 0) set_option(socket, SOL_SOCKET, SO_REUSEADDR, 1);
    SocketAddress address(ip, port, 0);
    if (bind(socket.get(), &address.any, address.size) == 0 && listen(socket.get(), SOMAXCONN) == 0 &&
        getsockname(socket.get(), &address.any, &address.size) == 0) {
      port = ntohs(ip.is_v4() ? address.v4.sin_port : address.v6.sin6_port);
      return socket;
    }
    if (errno != EADDRINUSE || port >= last) return {};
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

ssize_t Socket::outcome(ssize_t result) {
  if (result > 0) return result;
  if (result < 0 && (errno == EAGAIN || errno == EINTR)) return 0;
  int none = 0;
  if (result < 0) error_.compare_exchange_strong(none, errno, std::memory_order_relaxed);
  return -1;
}

ssize_t Socket::write(std::span<const iovec> pieces) {
  if (pieces.size() == 1)
    return outcome(send(fd_.get(), pieces[0].iov_base, pieces[0].iov_len, MSG_NOSIGNAL));
  const msghdr message = message_of(pieces);
  return outcome(sendmsg(fd_.get(), &message, MSG_NOSIGNAL));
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

std::size_t Socket::unacknowledged() const {
  int bytes = 0;
  return ioctl(fd_.get(), SIOCOUTQ, &bytes) == 0 ? static_cast<std::size_t>(bytes) : SIZE_MAX;
}

bool Socket::unanswered(Duration silence) const {
  tcp_info info{};
  socklen_t size = sizeof info;
  return getsockopt(fd_.get(), IPPROTO_TCP, TCP_INFO, &info, &size) == 0 &&
         (info.tcpi_retransmits >= 2 || info.tcpi_probes >= 2) &&
         std::chrono::milliseconds(std::min(info.tcpi_last_ack_recv, info.tcpi_last_data_recv)) >= silence;
}

}  // namespace sennit::detail::tcp
