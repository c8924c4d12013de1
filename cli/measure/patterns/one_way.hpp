#pragma once

// Latency, rate and bandwidth: the leader sends a burst, and the follower answers with one message.

#include "measure/buffers.hpp"
#include "measure/measurement.hpp"
#include "measure/stopwatch.hpp"
#include "measure/transport.hpp"
#include "measure/work.hpp"

namespace bench {

/// `forth` gives the buffer of each message of a burst, and `back` is that of the answer. Each side posts
/// its receives after its own sends and before it polls, so no message is unexpected.
template <Transport T>
[[gnu::flatten]] void run_bursts(T& transport, std::uint64_t steps, bool leader, std::size_t burst,
                                 auto forth, Bytes back) {
  for (std::uint64_t step = 0; step < steps; ++step) {
    if (leader) {
      for (std::size_t message = 0; message < burst; ++message) transport.send(forth());
      transport.receive(back);
      transport.finish();
    } else {
      for (std::size_t message = 0; message < burst; ++message) transport.receive(forth());
      transport.finish();
      transport.send(back);
    }
  }
  transport.finish();
}

/// One small message each way, after which the two are connected.
template <Transport T>
void greet(T& transport, const Side& side) {
  const Buffers words(2, sizeof(std::uint64_t));
  fill_payload(words[side.leader ? 0 : 1], side.leader ? 0 : 1);
  const auto forth = [&] { return words[0]; };
  run_bursts(transport, 1, side.leader, 1, forth, words[1]);
  side.control.barrier([&] { transport.poll(); });
  words.check(0);
}

/// Timed messages that share a buffer would hide a repeated or reordered one. So this sends a window of
/// distinct messages to distinct buffers, and checks every byte.
template <Transport T>
void check_distinct_messages(T& transport, const Side& side, std::size_t size) {
  constexpr std::size_t kMemoryBudget = std::size_t{4} << 20;
  const Buffers messages(std::min(kMemoryBudget / std::max<std::size_t>(size, 1), kWindow), size);
  if (side.leader) {
    messages.fill(kWindow);
    for (std::size_t index = 0; index < messages.count(); ++index) transport.send(messages[index]);
  } else {
    for (std::size_t index = 0; index < messages.count(); ++index) transport.receive(messages[index]);
  }
  transport.finish();
  side.control.barrier([&] { transport.poll(); });
  messages.check(kWindow);
}

/// Times one by one as many round trips as fit in `seconds`.
inline Percentiles time_round_trips(const Side& side, const Timing& timing, double seconds,
                                    const Batch& batch, const Idle& idle) {
  const double fitting = side.leader ? std::clamp(seconds / timing.seconds_per_step, 1.0, 1e7) : 0;
  const auto count = static_cast<std::size_t>(std::max(fitting, side.control.exchange(fitting, idle)));
  std::vector<double> trips(side.leader ? count : 0);
  side.control.barrier();
  if (!side.leader) batch(count);
  const Stopwatch watch;
  for (double start = 0; double& trip : trips) {
    batch(1);
    const double end = watch.seconds();
    trip = end - std::exchange(start, end);
  }
  side.control.barrier(idle);
  if (!side.leader) return {};
  std::ranges::sort(trips);
  const auto at = [&](std::size_t per_mille) { return trips[count * per_mille / 1000] * 1e9 / 2; };
  return {at(500), at(990), at(999)};
}

template <Transport T>
Measurement measure_one_way(T& transport, const Side& side, const Work& work) {
  constexpr std::size_t kAckSize = 8;
  const bool ping_pong = work.which == Case::latency;
  const std::size_t burst = ping_pong ? 1 : window_for(work.size);
  Buffers forth(std::max<std::size_t>(work.span / std::max<std::size_t>(work.size, 1), 1), work.size);
  const Buffers back(1, ping_pong ? work.size : kAckSize);
  (side.leader ? forth : back).fill(seed_of(side.leader));

  const Idle idle = [&] { transport.poll(); };
  std::uint64_t messages = 0;
  const Batch batch = [&](std::uint64_t steps) {
    const auto run = [&](auto buffer) { run_bursts(transport, steps, side.leader, burst, buffer, back[0]); };
    if (forth.count() == 1) {
      run([only = forth[0]] { return only; });
    } else {
      run([&] { return forth.next(); });
    }
    messages += steps * burst;
  };
  const Timing timing = time_batches(side, work.seconds, batch, idle);
  Measurement result = ping_pong                  ? nanoseconds_each(timing, 2)
                       : work.which == Case::rate ? millions_per_second(timing, burst)
                                                  : gigabytes_per_second(timing, burst * work.size);
  if (ping_pong && work.percentiles)
    result.percentiles = time_round_trips(side, timing, work.seconds, batch, idle);

  // A short sample may not have reached every buffer.
  while (messages < forth.count()) batch(1);
  side.control.barrier(idle);
  (side.leader ? back : forth).check(seed_of(!side.leader));
  check_distinct_messages(transport, side, work.size);
  return result;
}

}  // namespace bench
