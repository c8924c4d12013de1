#include "link/tcp/poller.hpp"

#include <sys/epoll.h>

namespace sennit::detail::tcp {

void Poller::prepare() {
  if (scratch_ == nullptr) scratch_ = std::make_unique_for_overwrite<std::byte[]>(scratch_size);
}

void Poller::move(TcpPath& path, List<TcpPath>* to) {
  if (path.list_ != nullptr) path.list_->remove(path);
  if ((path.list_ = to) != nullptr) to->push_back(path);
}

void Poller::add(TcpPath& path) {
  ++paths_;
  urgency_ = std::max(urgency_, Urgency::often);
  note_ready(path);
}

void Poller::remove(TcpPath& path) {
  --paths_;
  move(path, nullptr);
  watch(path, 0);
  if (hot_ == &path) hot_ = nullptr;
}

void Poller::watch(TcpPath& path, std::uint32_t events) {
  if (path.events_ == events) return;
  if (events == 0) {
    host_.reactor.forget(path.socket_->fd());
  } else if (!host_.reactor.watch(path.socket_->fd(), events, path)) {
    return move(path, &unwatched_);
  }
  path.events_ = events;
}

void Poller::set_hot(TcpPath* path) {
  if (TcpPath* former = std::exchange(hot_, path); former != nullptr && former->events_ == 0)
    watch(*former, EPOLLIN);
}

void Poller::note_read(TcpPath& path) {
  ++reads_;
  if (hot_ == &path) return;
  if (hot_ != nullptr) {
    several_active_ = true;
    urgency_ = Urgency::always;
  }
  set_hot(&path);
}

bool Poller::poll(Sink& sink) {
  bool worked = hot_ != nullptr && hot_->list_ != &ready_ && hot_->read(sink);
  while (TcpPath* path = ready_.front()) {
    move(*path, nullptr);
    watch(*path, EPOLLIN);
    worked |= path->read(sink);
  }
  return worked;
}

void Poller::review_hot_path() {
  constexpr std::size_t busy = 32;
  if (reads_ == 0) set_hot(nullptr);
  if (reads_ >= busy && hot_ != nullptr && !several_active_) watch(*hot_, 0);
  reads_ = 0;
  urgency_ = std::exchange(several_active_, false) ? Urgency::always
             : paths_ > 0                          ? Urgency::often
                                                   : Urgency::rarely;
}

Time Poller::tick(Time now) {
  if (now >= next_review_) {
    next_review_ = now + 2ms;
    review_hot_path();
  }
  if (unwatched_.empty()) return next_retry_ = never;
  if (now < next_retry_) return next_retry_ = std::min(next_retry_, now + net::retry_delay);
  unwatched_.for_each([&](TcpPath& path) { note_ready(path); });
  return next_retry_ = now + net::retry_delay;
}

bool Poller::arm() {
  reads_ = std::min<std::size_t>(reads_, 1);  // A caller that sleeps needs epoll, however busy it is.
  set_hot(hot_);                              // This puts it back in the epoll set.
  return ready_.empty() && (unwatched_.empty() || next_retry_ != never);
}

}  // namespace sennit::detail::tcp
