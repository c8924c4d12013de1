#include "link/listener.hpp"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include <limits>

namespace sennit::detail {

Status Listener::listen(Fd socket) {
  // The kernel lowers the backlog to net.core.somaxconn.
  if (::listen(socket.get(), std::numeric_limits<int>::max()) != 0 ||
      !host_.reactor.watch(socket, EPOLLIN, *this)) {
    return system_failure("listen");
  }
  socket_ = std::move(socket);
  return {};
}

void Listener::on_ready(std::uint32_t /*events*/) {
  knocked_ = true;
  dormant_ = false;
}

Fd Listener::accept() {
  if (!socket_) return {};
  const Fd spare = spare_descriptor();
  for (;;) {
    Fd accepted(accept4(socket_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    const int error = errno;
    if (accepted) {
      dormant_ = false;
      return accepted;
    }
    if (error == EINTR || error == ECONNABORTED) continue;
    knocked_ = false;
    // Without a free descriptor accept4 fails whether or not anybody is waiting.
    pollfd waiting{socket_.get(), POLLIN, 0};
    if (error != EAGAIN && poll(&waiting, 1, 0) != 0) {
      if (!std::exchange(complained_, true)) {
        host_.log.warn("{}; peers will wait until it can",
                       system_failure("accept a connection", error).message());
      }
      host_.reactor.forget(socket_);
      resting_ = true;
      dormant_ = false;
    }
    return {};
  }
}

Time Listener::tick(Time now) {
  if (!resting_) return never;
  rest_until_ = std::min(rest_until_, now + 50ms);
  if (now >= rest_until_) {
    resting_ = !host_.reactor.watch(socket_, EPOLLIN, *this);
    rest_until_ = resting_ ? now + 50ms : never;
  }
  return rest_until_;
}

}  // namespace sennit::detail
