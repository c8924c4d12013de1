#pragma once

// The traffic patterns, written once so that every provider and every limit does the same work.

#include <algorithm>

#include "common/options.hpp"
#include "common/payload.hpp"
#include "common/timing.hpp"

namespace bench {

/// An ordered pipe of messages to the other process. send() and receive() may block or may only start the
/// operation. finish() waits for all that were started, and poll() makes progress without waiting.
template <typename T>
concept Transport = requires(T transport, ConstBytes outgoing, Bytes incoming) {
  transport.send(outgoing);
  transport.receive(incoming);
  transport.finish();
  transport.poll();
};

/// In each step the leader sends `burst` messages and the follower, once it has them all, sends one back.
/// Each side posts its receives after its own sends and before it polls, so no message is unexpected.
template <Transport T>
void run_steps(T& transport, std::uint64_t steps, bool leader, std::size_t burst, ConstBytes outgoing,
               Bytes incoming) {
  for (std::uint64_t step = 0; step < steps; ++step) {
    if (leader) {
      for (std::size_t message = 0; message < burst; ++message) transport.send(outgoing);
      transport.receive(incoming);
      transport.finish();
    } else {
      for (std::size_t message = 0; message < burst; ++message) transport.receive(incoming);
      transport.finish();
      transport.send(outgoing);
    }
  }
  transport.finish();
}

/// The timed messages are all alike and share a buffer, which would hide a repeated or reordered one. So
/// this sends a window of distinct messages to distinct buffers, and checks every byte.
template <Transport T>
void check_distinct_messages(T& transport, const Side& side, std::size_t size, const Idle& idle) {
  constexpr std::size_t kMemoryBudget = std::size_t{8} << 20;
  const std::size_t count =
      std::clamp<std::size_t>(kMemoryBudget / std::max<std::size_t>(size, 1), 2, kWindow);
  const Pages pages(count * size);
  const auto message = [&](std::size_t index) { return pages.bytes().subspan(index * size, size); };
  if (side.leader) {
    for (std::size_t index = 0; index < count; ++index) fill_payload(message(index), index);
    for (std::size_t index = 0; index < count; ++index) transport.send(message(index));
    transport.finish();
  } else {
    for (std::size_t index = 0; index < count; ++index) transport.receive(message(index));
    transport.finish();
    for (std::size_t index = 0; index < count; ++index) check_payload(message(index), index);
  }
  side.control.barrier(idle);
}

/// Measures one case. Both processes call this, and it returns only if both found their payloads intact.
template <Transport T>
Timing measure(T& transport, Side& side, const Options& options) {
  constexpr std::size_t kAckSize = 8;
  constexpr std::uint64_t kRequestSeed = kWindow;
  constexpr std::uint64_t kReplySeed = kWindow + 1;
  const bool ping_pong = options.which == Case::latency;
  const std::size_t burst = ping_pong ? 1 : kWindow;
  const std::size_t reply_size = ping_pong ? options.size : kAckSize;
  const Pages outgoing(side.leader ? options.size : reply_size);
  const Pages incoming(side.leader ? reply_size : options.size);
  fill_payload(outgoing.bytes(), side.leader ? kRequestSeed : kReplySeed);

  const Idle idle = [&] { transport.poll(); };
  const Batch batch = [&](std::uint64_t steps) {
    run_steps(transport, steps, side.leader, burst, outgoing.bytes(), incoming.bytes());
  };
  // Connecting may take as long as the whole warm-up, so it comes first.
  batch(1);
  std::ranges::fill(incoming.bytes(), std::byte{0});
  const Timing timing = time_batches(side, options.seconds, batch, idle);

  check_payload(incoming.bytes(), side.leader ? kReplySeed : kRequestSeed);
  check_distinct_messages(transport, side, options.size, idle);
  return timing;
}

}  // namespace bench
