#include "runtime/progress_thread.hpp"

#include <poll.h>
#include <sys/eventfd.h>

#include "base/os/thread.hpp"

namespace sennit::detail {
namespace {

/// How long the thread stands back after it has seen the user poll.
constexpr Duration standby = 1ms;
/// How long a program makes no calls before the thread stands in. What it then reads is copied twice.
constexpr Duration absence = 100ms;

void drain(const Fd& event) {
  eventfd_t ignored = 0;
  eventfd_read(event.get(), &ignored);
}

}  // namespace

ProgressThread::ProgressThread(Engine& engine, Driver& driver, const Reactor& reactor, Gate& gate,
                               bool always)
    : engine_(engine), driver_(driver), reactor_(reactor), gate_(gate), always_(always) {}

Result<std::unique_ptr<ProgressThread>> ProgressThread::start(Engine& engine, Driver& driver,
                                                              const Reactor& reactor, Gate& gate,
                                                              bool always) {
  auto progress_thread = std::make_unique<ProgressThread>(engine, driver, reactor, gate, always);
  progress_thread->kick_ = Fd(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  if (!progress_thread->kick_) return system_failure("create an eventfd");
  Result<std::thread> thread = start_thread("sennit-progress", [it = progress_thread.get()] { it->run(); });
  if (!thread) return thread.status();
  progress_thread->thread_ = std::move(*thread);
  return progress_thread;
}

Result<int> ProgressThread::descriptor() {
  if (!descriptor_) descriptor_ = Fd(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  if (!descriptor_) return system_failure("create an eventfd");
  return descriptor_.get();
}

void ProgressThread::stop() {
  std::call_once(stopped_, [&] {
    lock();
    stopping_ = true;
    rouse();
    unlock();
    if (thread_.joinable()) thread_.join();
  });
}

void ProgressThread::Turn::lock() {
  if (!owner.mutex_.try_lock()) {
    ++owner.contenders_;
    owner.mutex_.lock();
    --owner.contenders_;
  }
  owner.take_over();
}

[[gnu::noinline]] void ProgressThread::lock() { Turn{*this}.lock(); }

bool ProgressThread::lock_is_free() {
  ++contenders_;
  bool free = false;
  for (int tries = 0; tries < 1000 && !(free = mutex_.try_lock()); ++tries) std::this_thread::sleep_for(1ms);
  --contenders_;
  if (free) mutex_.unlock();
  return free;
}

/// Wakes the thread, since the caller could consume the doorbell that it waits for, or need a new timer.
void ProgressThread::take_over() {
  if (gate_.has(Gate::asked)) {
    gate_.lower(Gate::taken);
    gate_.lower(Gate::asked);
  }
  if (std::exchange(parked_, false)) rest_.notify_one();
  if (!std::exchange(asleep_, false)) return;
  engine_.disarm();
  eventfd_write(kick_.get(), 1);
}

[[gnu::noinline]] void ProgressThread::unlock() {
  announce();
  mutex_.unlock();
}

void ProgressThread::announce() {
  if ((waiters_ > 0 || armed_) && engine_.take_news()) wake_waiters();
}

void ProgressThread::wake_waiters() {
  announced_ = true;
  news_.notify_all();
  if (!std::exchange(armed_, false)) return;
  signalled_ = true;
  eventfd_write(descriptor_.get(), 1);
}

void ProgressThread::let_others_in() {
  announce();
  if (contenders_.load(std::memory_order_relaxed) == 0) return;
  // The mutex is not fair, so merely releasing it would not do.
  mutex_.unlock();
  std::this_thread::yield();
  lock();
}

void ProgressThread::ask_for_progress() {
  steps_seen_ = driver_.steps();
  rouse();
}

void ProgressThread::rouse() {
  rest_.notify_one();
  if (std::exchange(watching_, false)) eventfd_write(kick_.get(), 1);
}

void ProgressThread::await_news(Time deadline) {
  announce();
  ++waiters_;
  ask_for_progress();
  Turn turn{*this};
  news_.wait_until(turn, std::min(deadline, SystemClock().now() + 1h));
  --waiters_;
}

bool ProgressThread::arm() {
  if (!descriptor_) return false;
  announce();
  // What was announced may have come after the caller last looked.
  const bool announced = std::exchange(announced_, false);
  if (engine_.take_news() || announced || !engine_.completions().empty()) return false;
  if (std::exchange(signalled_, false)) drain(descriptor_);
  armed_ = true;
  ask_for_progress();
  return true;
}

void ProgressThread::run() {
  const std::lock_guard lock(mutex_);
  while (!stopping_) {
    if (!always_ && waiters_ == 0 && !armed_) {
      stand_by();
    } else if (steps_seen_ != driver_.steps()) {
      steps_seen_ = driver_.steps();
      rest_.wait_for(mutex_, standby);
    } else {
      try {
        driver_.look();
        announce();
        driver_.sleep(never, [this](Duration span) { return doze(span); });
      } catch (const std::bad_alloc&) {
        rest_.wait_for(mutex_, standby);
      }
      let_others_in();
    }
  }
}

/// Returns whether the program has made no call for long, and nothing else wants this thread. While the
/// program is making calls, neither side takes a lock for this.
bool ProgressThread::await_absence() {
  watching_ = true;
  mutex_.unlock();
  int ready = 0;
  do {
    gate_.raise(Gate::asked);
    pollfd kick{kick_.get(), POLLIN, 0};
    ready = poll(&kick, 1, to_milliseconds(absence));
    if (ready < 0) std::this_thread::sleep_for(standby);
  } while (ready == 0 && !gate_.has(Gate::asked));
  mutex_.lock();
  drain(kick_);
  return std::exchange(watching_, false) && ready == 0;
}

void ProgressThread::stand_by() {
  if (!await_absence()) return;
  const bool waiting = gate_.waiting();
  if ((!waiting && gate_.occupied()) || !gate_.take()) return;
  if (!waiting) return stand_in();
  parked_ = true;
  rest_.wait(mutex_, [&] { return !parked_; });
}

/// Runs until the program next takes the lock.
void ProgressThread::stand_in() {
  const auto away = [&] {
    return gate_.has(Gate::asked) && contenders_.load(std::memory_order_relaxed) == 0;
  };
  while (away()) {
    try {
      const Engine::Round round = driver_.stand_in();
      if (round.full) {
        parked_ = true;
        rest_.wait(mutex_, [&] { return !parked_; });
      } else if (!round.worked) {
        const Duration span = round.next - SystemClock().now();
        const bool armed = engine_.arm_links();
        if (armed && !doze(std::min(span, Driver::first_sleep)) && span > Driver::first_sleep &&
            engine_.arm_links())
          doze(span);
        if (gate_.has(Gate::asked)) engine_.disarm();
        if (!armed) rest_.wait_for(mutex_, 50us);
      }
    } catch (const std::bad_alloc&) {
      rest_.wait_for(mutex_, standby);
    }
  }
}

/// Returns whether something ended the sleep.
bool ProgressThread::doze(Duration span) {
  asleep_ = true;
  std::array<pollfd, 2> sources{{{reactor_.descriptor(), POLLIN, 0}, {kick_.get(), POLLIN, 0}}};
  mutex_.unlock();
  const bool ready = poll(sources.data(), sources.size(), to_milliseconds(span)) > 0;
  mutex_.lock();
  if (std::exchange(asleep_, false)) return ready;
  drain(kick_);
  return true;
}

}  // namespace sennit::detail
