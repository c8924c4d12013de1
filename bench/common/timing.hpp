#pragma once

#include <cstdint>
#include <functional>

#include "common/process_pair.hpp"

namespace bench {

/// One measurement. Only the leader's holds meaningful figures.
struct Timing {
  double seconds_per_step = 0;  ///< In the median batch.
  std::uint64_t steps = 0;
  double line_before_ns = 0;  ///< A cache line's crossing time just before the timed batches,
  double line_after_ns = 0;   ///< and just after them.
  double core_share =
      0;  ///< The lesser of the shares of its core that each process got: near 1 if undisturbed.
};

/// Does this process's part in a number of steps (round trips or windows).
using Batch = std::function<void(std::uint64_t steps)>;

/// Warms up, then times batches for about `seconds`. Both processes call this.
Timing time_batches(Side& side, double seconds, const Batch& batch, const Idle& idle = {});

}  // namespace bench
