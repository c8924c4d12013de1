#include "runtime/driver.hpp"

#include <sched.h>

namespace sennit::detail {
namespace {

constexpr Duration tick_interval = 20us;
constexpr Duration rare_look_interval = 1ms;
// Longer than a context switch takes, and shorter than one there and back.
constexpr Duration yield_to_somebody = 2us;
constexpr Duration crowding_remembered = 1ms;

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
  const Duration idle = now_ - last_work_;
  // A caller that computes between its polls is using the core, and must keep it. One that yields needs no
  // help. The time that a poll itself spends in the kernel is not the caller's.
  const bool spinning =
      counted && idle > Duration::zero() && now_ - before < stride() * (yield_to_somebody + empty_look_);
  const bool tick_due = now_ - last_tick_ >= tick_interval;
  const bool patient = now_ - std::max(last_work_, last_yield_) < patience_;
  if (spinning && !patient && (crowded_ > 0 || (tick_due && idle >= tick_interval))) give_way();
  if (now_ - last_yield_ > crowding_remembered) crowded_ = 0;
  engine_.set_crowded(crowded_ > 0);
  steps_to_glance_ = stride();
  if (now_ - last_tick_ < tick_interval) return;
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
  constexpr int memory = 4;  // The scheduler does not switch at every yield.
  crowded_ = now_ - before >= yield_to_somebody ? memory : std::max(crowded_ - 1, 0);
  last_yield_ = now_;
  // A process that computes keeps the core for a whole time slice, so a peer on another core is worth a short
  // wait first. Ranks that share a core lengthen each other's yields by this, so it must stay a small part.
  patience_ = std::min((now_ - before) / 128, spin_before_sleep);
}

void Driver::look() {
  reactor_.poll(Duration::zero());
  engine_.look_closely();
  worked_ |= engine_.progress();
  read_clock();
  last_look_ = now_;
  tick();
}

void Driver::tick() {
  exit_drain_.claim();
  next_tick_ = engine_.tick(now_);
  last_tick_ = now_;
  urgency_ = engine_.urgency();
}

void Driver::interrupt() noexcept {
  interrupted_.store(true);
  reactor_.wake();
}

}  // namespace sennit::detail
