#pragma once

// Put, get and fetch-add on the follower's ordinary memory, one at a time, while the follower polls.

#include <cstring>
#include <stdexcept>

#include "measure/buffers.hpp"
#include "measure/measurement.hpp"
#include "measure/transport.hpp"
#include "measure/work.hpp"

namespace bench {

inline void check_sum(std::uint64_t found, std::uint64_t expected) {
  if (found != expected) throw std::runtime_error("fetch-add check failed: an addition was lost or repeated");
}

/// `done` operations have gone before.
[[gnu::flatten]] void operate(auto& window, Case which, Bytes memory, std::uint64_t done,
                              std::uint64_t steps) {
  for (std::uint64_t step = 0; step < steps; ++step) {
    if (which == Case::put) {
      window.put(memory);
    } else if (which == Case::get) {
      window.get(memory);
    } else {
      check_sum(window.fetch_add(1), done + step);
    }
  }
}

template <OneSided T>
Measurement measure_one_sided(T& transport, const Side& side, const Work& work) {
  std::uint64_t sum = 0;
  const bool adding = work.which == Case::fetch_add;
  if (adding && work.size != sizeof sum) throw std::runtime_error("fetch-add works only on 8 bytes");
  const Buffers memory(1, work.size);
  if (work.which == (side.leader ? Case::put : Case::get)) memory.fill(0);

  std::uint64_t done = 0;
  Timing timing;
  {
    typename T::Window window(transport, memory[0], side.control);
    const Batch batch = [&](std::uint64_t steps) {
      if (side.leader) operate(window, work.which, memory[0], done, steps);
      done += steps;
      side.leader ? transport.send({}) : transport.receive({});
      transport.finish();
    };
    timing = time_batches(side, work.seconds, batch, [&] { transport.poll(); });
  }

  if (!adding) {
    memory.check(0);
  } else if (!side.leader) {
    std::memcpy(&sum, memory[0].data(), sizeof sum);
    check_sum(sum, done);
  }
  return nanoseconds_each(timing, 1);
}

}  // namespace bench
