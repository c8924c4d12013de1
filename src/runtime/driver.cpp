#include "runtime/driver.hpp"

#include <sched.h>

namespace sennit::detail {
namespace {

constexpr Duration tick_interval = 20us;
constexpr Duration longest_tick_interval = 200us;
constexpr Duration rare_look_interval = 1ms;

}  // namespace

void Driver::read_clock() {
  now_ = clock_.now();
  if (std::exchange(worked_, false)) last_work_ = now_;
}

[[gnu::noinline]] void Driver::glance() {
  const bool counted = steps_to_glance_ <= 0;
  ++glances_;
  const Time before = now_;
  read_clock();
  // The coarse clock is a quarter of an empty step. While steps are this close, few of them need read it.
  unclocked_steps_ = counted && now_ - before < tick_interval ? 7 : 0;
  const Duration idle = now_ - last_work_;
  // A caller that computes between its polls is using the core, and must keep it. One that yields needs no
  // help. The time that a poll itself spends in the kernel is not the caller's.
  const bool spinning = counted && idle > Duration::zero() &&
                        now_ - before < stride() * (Oversubscription::yield_to_somebody + empty_look_);
  // The longer nothing has come, the less a moment's delay matters, unless a descriptor may announce frames.
  const Duration interval = urgency_ == Urgency::rarely
                                ? std::clamp<Duration>(idle / 8, tick_interval, longest_tick_interval)
                                : tick_interval;
  const bool tick_due = now_ - last_tick_ >= interval;
  const bool yield_due = oversubscription_.present() || (tick_due && idle >= tick_interval);
  if (spinning && yield_due && oversubscription_.has_waited(now_, last_work_)) give_way();
  oversubscription_.age(now_);
  engine_.set_oversubscribed(oversubscription_.present());
  steps_to_glance_ = stride();
  if (now_ - last_tick_ < interval) return;
  if (urgency_ == Urgency::rarely && idle < tick_interval && now_ - last_look_ < rare_look_interval)
    return tick();
  const Time start = now_;
  look();
  if (last_work_ < start) empty_look_ = now_ - start;
}

void Driver::give_way() {
  const Time before = now_;
  sched_yield();
  read_clock();
  oversubscription_.note_yield(before, now_);
}

void Driver::look() {
  reactor_.poll(Duration::zero());
  engine_.look_closely();
  worked_ |= engine_.progress();
  read_clock();
  last_look_ = now_;
  tick();
}

Engine::Round Driver::stand_in() {
  reactor_.poll(Duration::zero());
  return engine_.stand_in(clock_.now());
}

void Driver::tick() {
  exit_drain_.note_user();
  next_tick_ = engine_.tick(now_);
  if (trace_ != nullptr) trace_->tick(now_);
  last_tick_ = now_;
  urgency_ = engine_.urgency();
}

void Driver::interrupt() noexcept {
  interrupted_.store(true);
  reactor_.wake();
}

}  // namespace sennit::detail
