// Waiting for operations, and handing their ends to Python.

#include "session.hpp"

#include <fmt/format.h>
#include <nanobind/stl/shared_ptr.h>

namespace sennit::python {

Pending::~Pending() {
  // The endpoint itself logs a peer's going, and the rest was the program's wish or its peer's.
  constexpr std::array expected{Errc::ok,          Errc::cancelled, Errc::abandoned,
                                Errc::peer_closed, Errc::peer_died, Errc::peer_unreachable};
  if (observed || std::ranges::find(expected, done.status) != expected.end()) return;
  std::array<char, 256> line{};
  fmt::format_to_n(line.data(), line.size() - 1, "a {} that nothing waited for has failed: {}",
                   name_of(done.operation), describe(done.status));
  log(LogLevel::warn, line.data());
}

void Pending::release_memory() noexcept {
  for (Buffer& buffer : buffers) buffer.release();
  kept.reset();
}

void Session::Chain::push(Pending& pending) {
  (last != nullptr ? last->next : first) = &pending;
  last = &pending;
}

Endpoint& Session::endpoint() {
  require_parent();
  if (closing_) fail(Errc::closed);
  return endpoint_;
}

void Session::require_parent() const {
  if (in_forked_child())
    fail({Errc::invalid_argument, "this endpoint is the parent process's; a forked child must open its own"});
}

/// Returns whether anything has ended.
bool Session::lead(Lock& lock, Duration timeout, int polls) {
  leading_ = true;
  lock.unlock();
  std::span<Completion> found;
  if (timeout > Duration::zero()) found = endpoint_.wait(scratch_, timeout);
  while (timeout == Duration::zero() && found.empty() && polls-- > 0) found = endpoint_.poll(scratch_);
  lock.lock();
  leading_ = false;
  led_.notify_all();
  if (watched_ > 0) work_.notify_one();
  for (const Completion& done : found)
    done.context != nullptr ? end(*static_cast<Pending*>(done.context), done) : note_event(done);
  return !found.empty();
}

void Session::lead_or_follow(Lock& lock, Duration timeout) {
  may_lead() ? void(lead(lock, timeout)) : void(led_.wait_for(lock, timeout));
}

void Session::end(Pending& pending, const Completion& done) {
  pending.done = done;
  (pending.watched ? ready_ : ended_).push(pending);
  pending.ended.store(true, std::memory_order_release);
  if (!pending.watched) return;
  --watched_;
  work_.notify_one();
}

/// Nobody could read the event that one of these took.
void Session::cancel_dropped_event_waiters() {
  std::erase_if(event_waiters_, [&](Pending* waiter) {
    const bool dropped = !waiter->watched && waiter->self.use_count() == 1;
    if (dropped) end(*waiter, {.status = Errc::cancelled});
    return dropped;
  });
}

void Session::note_event(const Completion& event) {
  // A short send or reply has no context. It fails only when its peer has gone, which the endpoint logs.
  if (event.operation == Operation::send || event.operation == Operation::reply) return;
  cancel_dropped_event_waiters();
  if (event_waiters_.empty()) return events_.push_back(event);
  end(*event_waiters_.front(), event);
  event_waiters_.pop_front();
}

void Session::await_event(const std::shared_ptr<Pending>& pending) {
  endpoint();
  {
    const Lock lock(mutex_);
    cancel_dropped_event_waiters();
    pending->is_event = pending->observed = true;
    event_waiters_.push_back(pending.get());
    pending->self = pending;
    ++in_flight_;
    if (!events_.empty()) {
      note_event(events_.front());
      events_.pop_front();
    }
  }
  settle();
}

/// Letting go of a buffer can run any Python code, which may call this session or give up the GIL.
void Session::settle(Pending* first) {
  while (first != nullptr) {
    const std::shared_ptr<Pending> pending = std::move(std::exchange(first, first->next)->self);
    --in_flight_;
    if (const Completion& done = pending->done; done.operation == Operation::send)
      last_reached_ = done.status == Errc::ok ? done.peer : any_peer;
    pending->release_memory();
  }
}

void Session::settle(Lock lock) {
  Pending* const first = ended_.take();
  const bool hold = events_.size() > most_events;
  lock.unlock();
  if (std::exchange(holding_notices_, hold) != hold && !closing_) (void)endpoint_.hold_notices(hold);
  settle(first);
}

void Session::collect(int polls) {
  require_parent();
  Lock lock(mutex_);
  if (may_lead()) lead(lock, Duration::zero(), polls);
  settle(std::move(lock));
}

void Session::await_relief() {
  without_gil([&] {
    Lock lock(mutex_);
    lead_or_follow(lock, std::chrono::milliseconds(5));
  });
  settle();
  check_signals();
}

bool Session::wait(Pending& pending, Duration timeout) {
  // A few microseconds, in which a local peer answers. Giving the GIL up would add a fifth to its round trip.
  constexpr int polls_with_gil = 100;
  using Clock = std::chrono::steady_clock;
  const auto ended = [&] { return pending.ended.load(std::memory_order_acquire); };
  if (!ended()) collect(timeout > Duration::zero() ? polls_with_gil : 1);
  while (!ended() && timeout > Duration::zero()) {
    const Duration span = std::min(timeout, signal_interval);
    without_gil([&] {
      const Clock::time_point end = Clock::now() + span;
      Lock lock(mutex_);
      for (Duration left = span; !ended() && left > Duration::zero();
           left = ended() ? left : end - Clock::now())
        lead_or_follow(lock, left);
    });
    settle();
    if (ended()) break;
    check_signals();
    timeout -= span;
  }
  if (!ended()) return false;
  pending.release_memory();
  return true;
}

bool Session::cancel(Pending& pending) {
  require_parent();
  bool found = false;
  if (pending.is_event) {
    {
      const Lock lock(mutex_);
      found = std::erase(event_waiters_, &pending) > 0;
      if (found) end(pending, {.status = Errc::cancelled});
      led_.notify_all();
    }
    if (found && !closing_) endpoint_.interrupt();
  } else if (!pending.ended && !closing_) {
    found = endpoint_.cancel(&pending, {.even_if_matched = true, .only_one = true}).ok();
  }
  wait(pending, forever);
  pending.observed |= found;
  return found;
}

void Session::start_dispatcher() {
  if (has_dispatcher_) return;
  has_dispatcher_ = true;
  try {
    nb::module_::import_("sennit._dispatch").attr("start")(shared_from_this());
  } catch (const nb::python_error&) {
    has_dispatcher_ = false;
    throw;
  }
}

bool Session::add_callback(Pending& pending, nb::object callback) {
  require_parent();
  if (!pending.ended) start_dispatcher();
  const Lock lock(mutex_);
  if (pending.ended) return false;
  pending.callbacks.push_back(std::move(callback));
  if (!std::exchange(pending.watched, true)) ++watched_;
  work_.notify_one();
  return true;
}

void Session::set_handler(HandlerId id, nb::object handler) {
  const auto queue = [this, id](ActiveMessage& message) {
    Call call{id, message.peer, message.ticket, message.data, {message.bytes.begin(), message.bytes.end()}};
    const Lock lock(mutex_);
    calls_.push_back(std::move(call));
    message.deferred = true;
    work_.notify_one();
    if (leading_) endpoint_.interrupt();  // A handler has the endpoint's lock already.
  };
  endpoint();
  start_dispatcher();
  const bool serves = !handler.is_none();
  std::swap(handlers_[id], handler);
  check(endpoint().set_handler(id, serves ? Handler(queue) : Handler()));
}

bool Session::take_work(std::vector<nb::object>& callbacks, std::vector<std::pair<nb::object, Call>>& calls) {
  Pending* ready = nullptr;
  std::vector<Call> arrived;
  const bool open = without_gil([&] {
    Lock lock(mutex_);
    while (ready_.first == nullptr && calls_.empty() && !closed_) {
      if (watched_ == 0 || !may_lead()) {
        work_.wait(lock);
      } else if (lead(lock, forever)) {
        break;
      }
    }
    ready = ready_.take();
    arrived.swap(calls_);
    return !closed_;
  });
  for (Pending* each = ready; each != nullptr; each = each->next) {
    std::ranges::move(each->callbacks, std::back_inserter(callbacks));
    each->callbacks.clear();
  }
  for (Call& call : arrived) {
    if (const auto handler = handlers_.find(call.id); handler != handlers_.end())
      calls.emplace_back(handler->second, std::move(call));
  }
  settle(ready);
  settle();
  return open;
}

}  // namespace sennit::python
