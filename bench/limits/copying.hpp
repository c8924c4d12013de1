#pragma once

#include "measure/measurement.hpp"
#include "measure/work.hpp"

namespace bench {

/// Bandwidth or exchange as if bytes crossed between cores for nothing. A message through shared memory is
/// copied once by each side, so here each copies it once within its own memory.
Measurement measure_copying(const Side& side, const Work& work);

}  // namespace bench
