#include "measure/timing.hpp"

#include <ctime>

#include "measure/stopwatch.hpp"

namespace bench {
namespace {

// Long enough to take in a library's periodic work, yet short enough that most batches escape the scheduler.
constexpr double kShortestBatchSeconds = 0.005;
constexpr double kFewestBatches = 8;
constexpr double kWarmUpShare = 0.25;
constexpr std::uint64_t kStop = 0;

/// Has the other process start a batch too, and returns the seconds that the batch took.
double lead_batch(const Side& side, std::uint64_t steps, const Batch& batch, const Idle& idle) {
  static_cast<void>(side.control.exchange(steps, idle));
  // Without this the first messages could find the follower still idling, with no receive posted.
  side.control.barrier();
  const Stopwatch watch;
  batch(steps);
  return watch.seconds();
}

void stop_follower(const Side& side, const Idle& idle) {
  static_cast<void>(side.control.exchange(kStop, idle));
}

void follow_until_stopped(const Side& side, const Batch& batch, const Idle& idle) {
  for (;;) {
    const std::uint64_t steps = side.control.exchange(kStop, idle);
    if (steps == kStop) return;
    side.control.barrier();
    batch(steps);
  }
}

/// Returns the number of steps that make a long enough batch.
std::uint64_t warm_up(const Side& side, double seconds, const Batch& batch, const Idle& idle) {
  const double shortest = std::min(kShortestBatchSeconds, seconds / kFewestBatches);
  std::uint64_t steps = 1;
  for (const Stopwatch watch;;) {
    if (lead_batch(side, steps, batch, idle) < shortest) {
      steps *= 2;
    } else if (watch.seconds() >= seconds * kWarmUpShare) {
      stop_follower(side, idle);
      return steps;
    }
  }
}

Timing time_as_leader(const Side& side, std::uint64_t steps, const Batch& batch, const Idle& idle,
                      double seconds) {
  std::vector<double> batches;
  const Stopwatch watch;
  do {
    batches.push_back(lead_batch(side, steps, batch, idle));
  } while (watch.seconds() < seconds);
  stop_follower(side, idle);
  return {.seconds_per_step = median(batches) / static_cast<double>(steps), .steps = steps * batches.size()};
}

double cpu_seconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

double probe(const Side& side) { return side.cache_line != nullptr ? side.cache_line->probe() : 0; }

}  // namespace

Timing time_batches(const Side& side, double seconds, const Batch& batch, const Idle& idle) {
  if (side.leader) {
    const std::uint64_t steps = warm_up(side, seconds, batch, idle);
    return with_conditions(side, [&] { return time_as_leader(side, steps, batch, idle, seconds); });
  }
  follow_until_stopped(side, batch, idle);
  return with_conditions(side, [&] {
    follow_until_stopped(side, batch, idle);
    return Timing{};
  });
}

Timing with_conditions(const Side& side, const std::function<Timing()>& time) {
  const double line_before_ns = probe(side);
  const Stopwatch watch;
  const double cpu_start = cpu_seconds();
  Timing timing = time();
  const double core_share = (cpu_seconds() - cpu_start) / watch.seconds();
  timing.line_before_ns = line_before_ns;
  timing.line_after_ns = probe(side);
  timing.core_share = std::min(core_share, side.control.exchange(core_share));
  return timing;
}

}  // namespace bench
