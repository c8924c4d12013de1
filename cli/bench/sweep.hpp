#pragma once

// The two parts in a run, once the sides have met.

#include "bench/plan.hpp"
#include "bench/results.hpp"

namespace cli {

class Session;

/// Tells the other side the plan, and measures it with progress on stderr.
Results lead(Session& session, const Plan& plan);

/// Does what the other side plans, if that is within the limits. It has `wait` seconds to say what.
void follow(Session& session, double wait);

}  // namespace cli
