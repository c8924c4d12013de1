#include "limits/socket.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <algorithm>
#include <cstring>
#include <stdexcept>

#include "support/error.hpp"

namespace bench {
namespace {

Fd open_socket() {
  Fd fd(check_system(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "socket"));
  const int on = 1;
  check_system(setsockopt(fd.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on), "TCP_NODELAY");
  return fd;
}

}  // namespace

std::array<Fd, 2> connect_over_loopback() {
  sockaddr_in loopback{};
  loopback.sin_family = AF_INET;
  loopback.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  auto* address = reinterpret_cast<sockaddr*>(&loopback);
  socklen_t size = sizeof loopback;

  // The accepted socket inherits TCP_NODELAY from the listener.
  const Fd listener = open_socket();
  check_system(bind(listener.get(), address, size), "bind to 127.0.0.1");
  check_system(listen(listener.get(), 1), "listen");
  check_system(getsockname(listener.get(), address, &size), "getsockname");
  Fd client = open_socket();
  check_system(connect(client.get(), address, size), "connect to 127.0.0.1");
  return {std::move(client),
          Fd(check_system(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC), "accept"))};
}

void SocketTransport::send(ConstBytes message) {
  if (staged_ + message.size() > kStageSize) finish();
  if (message.size() >= kStageSize) return write_all(message);
  std::memcpy(stage_.bytes().data() + staged_, message.data(), message.size());
  staged_ += message.size();
}

void SocketTransport::receive(Bytes buffer) {
  // The message awaited may be the answer to one that is still staged.
  finish();
  const bool direct = buffer.size() >= kStageSize;
  while (!buffer.empty()) {
    if (direct && unread_.empty()) {
      buffer = buffer.subspan(read_some(buffer));
      continue;
    }
    if (unread_.empty()) unread_ = read_ahead_.bytes().first(read_some(read_ahead_.bytes()));
    const std::size_t size = std::min(buffer.size(), unread_.size());
    std::memcpy(buffer.data(), unread_.data(), size);
    buffer = buffer.subspan(size);
    unread_ = unread_.subspan(size);
  }
}

void SocketTransport::finish() { write_all(stage_.bytes().first(std::exchange(staged_, 0))); }

void SocketTransport::write_all(ConstBytes bytes) const {
  while (!bytes.empty()) {
    const ssize_t size = ::send(socket_, bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (size < 0 && errno == EAGAIN) continue;
    bytes = bytes.subspan(static_cast<std::size_t>(check_system(size, "send")));
  }
}

std::size_t SocketTransport::read_some(Bytes buffer) const {
  for (;;) {
    const ssize_t size = recv(socket_, buffer.data(), buffer.size(), MSG_DONTWAIT);
    if (size == 0) throw std::runtime_error("the other process closed the connection");
    if (size > 0 || errno != EAGAIN) return static_cast<std::size_t>(check_system(size, "recv"));
  }
}

}  // namespace bench
