#pragma once

#include <functional>

#include "measure/side.hpp"

namespace bench {

/// Pins the two ranks of this job, which must be on one host and not bound by their launcher, and runs `body`
/// in each. Their Side does not go through MPI, so that it is the same as every other library's.
void run_rank_pair(const std::function<void(const Side&)>& body);

}  // namespace bench
