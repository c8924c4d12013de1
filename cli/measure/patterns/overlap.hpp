#pragma once

// The leader starts a send and then computes without polling. The figure is how soon the follower has the
// message: about as long as the computation if the send needs its sender.

#include "measure/buffers.hpp"
#include "measure/measurement.hpp"
#include "measure/stopwatch.hpp"
#include "measure/transport.hpp"
#include "measure/work.hpp"

namespace bench {

inline constexpr double kComputeSeconds = 0.02;

/// Returns the seconds that the follower waited.
template <Matching T>
double send_and_compute(T& transport, const Side& side, const Buffers& message) {
  if (!side.leader) {
    message.clear();
    transport.receive(message[0]);
  }
  // Twice, so that the two leave together and their clocks need not agree.
  side.control.barrier([&] { transport.poll(); });
  side.control.barrier();
  const Stopwatch watch;
  if (side.leader) {
    transport.send(message[0]);
    while (watch.seconds() < kComputeSeconds) {
    }
  }
  transport.finish();
  const double mine = watch.seconds();
  const double theirs = side.control.exchange(mine, [&] { transport.poll(); });
  message.check(0);
  return side.leader ? theirs : mine;
}

template <Matching T>
Measurement measure_overlap(T& transport, const Side& side, const Work& work) {
  const Buffers message(1, work.size);
  if (side.leader) message.fill(0);
  send_and_compute(transport, side, message);
  const Timing timing = with_conditions(side, [&] {
    std::vector<double> waits(static_cast<std::size_t>(std::max(work.seconds / kComputeSeconds, 3.0)));
    for (double& seconds : waits) seconds = send_and_compute(transport, side, message);
    return Timing{.seconds_per_step = median(waits), .steps = waits.size()};
  });
  return nanoseconds_each(timing, 1);
}

}  // namespace bench
