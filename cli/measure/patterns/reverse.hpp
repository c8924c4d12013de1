#pragma once

// Deep matching: the follower posts many receives with distinct tags, and their messages come in reverse
// order. The figure is the time per message, the posting of its receive included.

#include "measure/buffers.hpp"
#include "measure/measurement.hpp"
#include "measure/transport.hpp"
#include "measure/work.hpp"

namespace bench {

template <Matching T>
[[gnu::flatten]] void match_in_reverse(T& transport, bool leader, const Buffers& messages) {
  constexpr std::uint64_t kFirstTag = kTag + 1;
  if (leader) {
    transport.receive({});
    transport.finish();
    for (std::size_t index = messages.count(); index-- > 0;)
      transport.send(messages[index], kFirstTag + index);
  } else {
    for (std::size_t index = 0; index < messages.count(); ++index)
      transport.receive(messages[index], kFirstTag + index);
    transport.send({});
  }
  transport.finish();
}

template <Matching T>
Measurement measure_reverse(T& transport, const Side& side, const Work& work) {
  const Buffers messages(work.depth, work.size);
  if (side.leader) messages.fill(0);
  const Batch batch = [&](std::uint64_t steps) {
    for (std::uint64_t step = 0; step < steps; ++step) match_in_reverse(transport, side.leader, messages);
    // The clock runs until the follower has matched the last message.
    side.leader ? transport.receive({}) : transport.send({});
    transport.finish();
  };
  const Timing timing = time_batches(side, work.seconds, batch, [&] { transport.poll(); });
  messages.check(0);
  return nanoseconds_each(timing, work.depth);
}

}  // namespace bench
