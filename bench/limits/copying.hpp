#pragma once

#include "common/measurement.hpp"
#include "common/work.hpp"

namespace bench {

/// Bandwidth or exchange as if bytes crossed between cores for nothing. A message through shared memory is
/// copied once by each side, so here each copies it once within its own memory.
Measurement measure_copying(const Side& side, const Work& work);

}  // namespace bench
