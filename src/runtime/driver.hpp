#pragma once

#include <atomic>
#include <ctime>

#include "base/os/reactor.hpp"
#include "engine/engine.hpp"
#include "runtime/exit_drain.hpp"
#include "runtime/inspection/trace.hpp"
#include "runtime/oversubscription.hpp"

namespace sennit::detail {

/// Runs an engine in real time: decides when to read the clock, ask the kernel, yield the core and sleep.
class Driver {
 public:
  static constexpr Duration spin_before_sleep = 50us;
  /// A ring's writer does not fence, so it can miss a doorbell request made as it writes. Its record is
  /// visible by the end of this first sleep.
  static constexpr Duration first_sleep = 1ms;

  Driver(Engine& engine, Reactor& reactor, const Clock& clock, ExitDrain& exit_drain)
      : engine_(engine), reactor_(reactor), clock_(clock), exit_drain_(exit_drain) {}

  /// One round of progress. Between busy shared-memory peers it makes a system call once a millisecond.
  void step() {
    // The count paces a caller that spins, and the coarse clock one that seldom polls. Neither delays a
    // message on its way to the user.
    if (--steps_to_glance_ <= 0) [[unlikely]]
      glance();
    if (urgency_ == Urgency::always) [[unlikely]]
      reactor_.poll(Duration::zero());
    if (engine_.progress()) {
      worked_ = true;
      steps_to_glance_ -= working_step - 1;
    } else if ((steps_to_glance_ & unclocked_steps_) == 0 && coarse_clock_moved()) [[unlikely]] {
      glance();
    }
  }

  /// Asks the kernel for news and does the timed work, however recently that was last done.
  void look();
  /// look() for a program that is away.
  Engine::Round stand_in();

  /// Makes progress, spinning briefly and then sleeping, until `done` holds. Else `timed_out` or `cancelled`.
  /// If `done` depends on something that wakes nobody, `longest_sleep` is how often to ask it.
  template <typename Condition>
  Errc run_until(Duration timeout, Condition done, Duration longest_sleep = forever) {
    step();
    if (done()) return Errc::ok;
    if (timeout <= Duration::zero()) return Errc::timed_out;
    const Time start = clock_.now();
    const Time deadline = after(start, timeout);
    for (;;) {
      if (take_interrupt()) return Errc::cancelled;
      if (now_ >= deadline) return Errc::timed_out;
      if (now_ - std::max(start, last_work_) >= spin_before_sleep) {
        look();
        if (done()) return Errc::ok;
        // That look may have swallowed the wake-up of an interrupt.
        if (interrupted_.load()) continue;
        sleep(std::min(deadline, after(now_, longest_sleep)),
              [this](Duration span) { return reactor_.poll(span); });
      } else {
        step();
      }
      if (done()) return Errc::ok;
    }
  }

  /// After a look(): sleeps until there is news, unless there has just been work. `block` does the sleeping,
  /// and returns whether it was woken.
  template <typename Block>
  void sleep(Time until, Block block) {
    const Duration span = std::min(until, next_tick_) - now_;
    // The kernel counts this sleep in milliseconds.
    if (now_ - last_work_ < spin_before_sleep || span < 200us) return;
    if (engine_.arm() && !block(std::min(span, first_sleep)) && span > first_sleep && engine_.arm())
      block(span - first_sleep);
    engine_.disarm();
    look();
  }

  void set_trace(Trace* trace) { trace_ = trace; }
  void interrupt() noexcept;
  bool take_interrupt() {
    return interrupted_.load(std::memory_order_relaxed) && interrupted_.exchange(false);
  }
  /// Changes with each step().
  [[nodiscard]] std::uint64_t steps() const {
    return glances_ * steps_per_glance + static_cast<std::uint64_t>(steps_per_glance - steps_to_glance_);
  }

 private:
  static constexpr int steps_per_glance = 64;
  static constexpr int working_step =
      4;  // A step that finds work counts as this many: its caller may be slow.
  bool coarse_clock_moved() {
    timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    const long time = now.tv_nsec ^ now.tv_sec;
    return std::exchange(coarse_time_, time) != time;
  }
  /// Steps between clock reads. Few if oversubscribed, as the awaited process may need this core.
  [[nodiscard]] int stride() const { return oversubscription_.present() ? 2 : steps_per_glance; }
  void read_clock();
  void glance();
  void tick();
  void give_way();

  Engine& engine_;
  Reactor& reactor_;
  const Clock& clock_;
  ExitDrain& exit_drain_;
  Urgency urgency_ = Urgency::rarely;
  bool worked_ = false;  // Since the clock was last read.
  int steps_to_glance_ = 1;
  int unclocked_steps_ = 0;  // A mask of `steps_to_glance_`.
  std::uint64_t glances_ = 0;
  Oversubscription oversubscription_{spin_before_sleep};
  long coarse_time_ = 0;
  Time now_{};  // As last read.
  Time last_work_{};
  Time last_tick_{};
  Time last_look_{};
  Duration empty_look_{};  // How long the last look took that found nothing.
  Time next_tick_ = never;
  Trace* trace_ = nullptr;
  std::atomic<bool> interrupted_{false};
};

}  // namespace sennit::detail
