#include "link/listener.hpp"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include <algorithm>

namespace sennit::detail {

Status Listener::listen(Fd socket, int backlog) {
  sockets_.reserve(sockets_.size() + 1);
  if (::listen(socket.get(), backlog) != 0 || !host_.reactor.watch(socket, EPOLLIN, *this))
    return system_failure("listen");
  sockets_.push_back(std::move(socket));
  return {};
}

void Listener::on_ready(std::uint32_t /*events*/) {
  has_pending_ = true;
  dormant_ = false;
}

Fd Listener::accept() {
  if (sockets_.empty()) return {};
  const Fd spare = spare_descriptor();
  for (const Fd& socket : sockets_) {
    if (Fd accepted = accept_from(socket)) return accepted;
  }
  has_pending_ = false;
  return {};
}

Fd Listener::accept_from(const Fd& socket) {
  constexpr int most_tries = 16;
  int error = EINTR;
  for (int tries = 0; tries < most_tries && (error == EINTR || error == ECONNABORTED); ++tries) {
    // If only a standard stream's number were free, the connection would be accepted and then lost.
    const bool has_room = static_cast<bool>(spare_descriptor());
    Fd accepted(has_room ? accept4(socket.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC) : -1);
    error = errno;
    if (accepted) {
      dormant_ = false;
      return accepted;
    }
  }
  // Without a free descriptor accept4 fails whether or not anybody is waiting.
  pollfd waiting{socket.get(), POLLIN, 0};
  if (error == EAGAIN || poll(&waiting, 1, 0) == 0) return {};
  forget();
  resting_ = true;
  dormant_ = false;
  if (!std::exchange(complained_, true))
    host_.log.warn("{}; peers will wait until it can",
                   system_failure("accept a connection", error).message());
  return {};
}

void Listener::forget() {
  for (const Fd& socket : sockets_) host_.reactor.forget(socket);
}

Time Listener::tick(Time now) {
  if (!resting_) return never;
  rest_until_ = std::min(rest_until_, now + 50ms);
  if (now >= rest_until_) {
    resting_ = !std::ranges::all_of(
        sockets_, [&](const Fd& each) { return host_.reactor.watch(each, EPOLLIN, *this); });
    rest_until_ = resting_ ? now + 50ms : never;
  }
  return rest_until_;
}

}  // namespace sennit::detail
