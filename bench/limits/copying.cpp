#include "limits/copying.hpp"

#include <cstring>
#include <stdexcept>

#include "measure/buffers.hpp"

namespace bench {

Measurement measure_copying(const Side& side, const Work& work) {
  if (work.which != Case::bandwidth && work.which != Case::exchange) {
    throw std::runtime_error("memcpy measures only bandwidth and exchange");
  }
  const std::size_t copies = work.which == Case::exchange ? 2 : 1;
  // The user's buffers are the sources, and one buffer stands in for the shared memory.
  Buffers sources(std::max<std::size_t>(work.span / work.size, 1), work.size);
  const Buffers target(1, work.size);
  sources.fill(0);
  std::uint64_t done = 0;
  const Batch batch = [&](std::uint64_t steps) {
    for (std::uint64_t copy = 0; copy < steps * copies; ++copy) {
      std::memcpy(target[0].data(), sources.next().data(), work.size);
    }
    done += steps * copies;
  };
  const Timing timing = time_batches(side, work.seconds, batch);
  target.check((done - 1) % sources.count());
  return gigabytes_per_second(timing, work.size);
}

}  // namespace bench
