#include "link/tcp/poller.hpp"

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
  unwatch(path);
  if (hot_ == &path) hot_ = nullptr;
}

void Poller::watch(TcpPath& path, bool for_room) {
  path.watched_ = path.rails_.watch(&around.host.reactor, &path, for_room);
  if (!path.watched_) move(path, &unwatched_);
}

void Poller::unwatch(TcpPath& path) {
  path.rails_.watch(nullptr, nullptr);
  path.watched_ = false;
}

void Poller::set_hot(TcpPath* path) {
  if (TcpPath* former = std::exchange(hot_, path); former != nullptr && !former->watched_) watch(*former);
}

void Poller::note_read(TcpPath& path, bool unfinished) {
  if (unfinished && path.list_ == nullptr) move(path, &unfinished_);
  ++reads_;
  if (hot_ == &path) return;
  if (hot_ != nullptr) {
    several_active_ = true;
    urgency_ = Urgency::always;
  }
  set_hot(&path);
}

bool Poller::poll(Sink& sink) {
  // The hot path is read anyway, and is not to be put back in the epoll set.
  while (TcpPath* path = unfinished_.front()) move(*path, path == hot_ ? nullptr : &ready_);
  bool worked = hot_ != nullptr && hot_->list_ != &ready_ && hot_->client_.read_into(sink);
  while (TcpPath* path = ready_.front()) {
    move(*path, nullptr);
    watch(*path);
    worked |= path->client_.read_into(sink);
  }
  return worked;
}

void Poller::review_hot_path() {
  constexpr std::size_t busy = 32;
  if (reads_ == 0) set_hot(nullptr);
  if (reads_ >= busy && hot_ != nullptr && !several_active_) unwatch(*hot_);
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
  return ready_.empty() && unfinished_.empty() && (unwatched_.empty() || next_retry_ != never);
}

}  // namespace sennit::detail::tcp
