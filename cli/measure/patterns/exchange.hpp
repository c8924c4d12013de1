#pragma once

// Both sides send a window at once. The figure is the bandwidth each way.

#include "measure/buffers.hpp"
#include "measure/measurement.hpp"
#include "measure/transport.hpp"
#include "measure/work.hpp"

namespace bench {

template <Matching T>
[[gnu::flatten]] void exchange_window(T& transport, std::size_t window, ConstBytes outgoing, Bytes incoming) {
  for (std::size_t message = 0; message < window; ++message) transport.receive(incoming);
  for (std::size_t message = 0; message < window; ++message) transport.send(outgoing);
  transport.finish();
}

template <Duplex T>
void exchange_window(T& transport, std::size_t window, ConstBytes outgoing, Bytes incoming) {
  for (std::size_t message = 0; message < window; ++message) transport.send_and_receive(outgoing, incoming);
}

template <Transport T>
Measurement measure_exchange(T& transport, const Side& side, const Work& work) {
  const std::size_t window = window_for(work.size);
  const Buffers outgoing(1, work.size);
  const Buffers incoming(1, work.size);
  outgoing.fill(seed_of(side.leader));
  const Batch batch = [&](std::uint64_t steps) {
    for (std::uint64_t step = 0; step < steps; ++step)
      exchange_window(transport, window, outgoing[0], incoming[0]);
  };
  const Timing timing = time_batches(side, work.seconds, batch, [&] { transport.poll(); });
  incoming.check(seed_of(!side.leader));
  return gigabytes_per_second(timing, window * work.size);
}

}  // namespace bench
