#include "base/os/reactor.hpp"

#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <array>

#include "base/clock.hpp"

namespace sennit::detail {

Result<Reactor> Reactor::create() {
  Fd epoll(epoll_create1(EPOLL_CLOEXEC));
  if (!epoll) return system_failure("create an epoll set");
  Fd wakeup(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  epoll_event event{.events = EPOLLIN, .data = {.ptr = nullptr}};
  if (!wakeup || epoll_ctl(epoll.get(), EPOLL_CTL_ADD, wakeup.get(), &event) != 0) {
    return system_failure("create an eventfd");
  }
  return Reactor(std::move(epoll), std::move(wakeup));
}

bool Reactor::watch(const Fd& fd, std::uint32_t events, Handler& handler) {
  epoll_event event{.events = events, .data = {.ptr = &handler}};
  return epoll_ctl(epoll_.get(), EPOLL_CTL_MOD, fd.get(), &event) == 0 ||
         epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, fd.get(), &event) == 0;
}

void Reactor::forget(const Fd& fd) {
  if (fd) epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, fd.get(), nullptr);
}

[[gnu::noinline]] bool Reactor::poll(Duration timeout) {
  std::array<epoll_event, 64> events;
  const int count = epoll_wait(epoll_.get(), events.data(), events.size(), to_milliseconds(timeout));
  if (count <= 0) return false;
  for (const epoll_event& event : std::span(events.data(), static_cast<std::size_t>(count))) {
    if (event.data.ptr != nullptr) {
      static_cast<Handler*>(event.data.ptr)->on_ready(event.events);
    } else {
      eventfd_t ignored = 0;
      eventfd_read(wakeup_.get(), &ignored);
    }
  }
  return true;
}

void Reactor::wake() { eventfd_write(wakeup_.get(), 1); }

}  // namespace sennit::detail
