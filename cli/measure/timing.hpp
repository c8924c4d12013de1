#pragma once

#include <cstdint>
#include <functional>

#include "measure/side.hpp"

namespace bench {

/// Only the leader's holds meaningful figures.
struct Timing {
  double seconds_per_step = 0;  ///< In the median batch.
  std::uint64_t steps = 0;
  double line_before_ns = 0;  ///< A cache line's crossing time just before the timed batches,
  double line_after_ns = 0;   ///< and just after them. Zero if the sides share no memory.
  /// The lesser of the shares of its core that each process got: near 1 if undisturbed.
  double core_share = 0;
};

/// Does this process's part in a number of steps (round trips or windows).
using Batch = std::function<void(std::uint64_t steps)>;

/// Warms up, then times batches for about `seconds`. Both processes call this.
Timing time_batches(const Side& side, double seconds, const Batch& batch, const Idle& idle = {});

/// Adds to what `time` returns the conditions under which it ran. Both processes call this.
Timing with_conditions(const Side& side, const std::function<Timing()>& time);

}  // namespace bench
