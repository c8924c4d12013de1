#pragma once

#include "check/job.hpp"
#include "check/schedule.hpp"

namespace cli {

/// Tries a route, at one of its two ends. It does so in a process of its own, which may crash or hang.
///
/// The result has `figures` by step, the `promises` that were kept, the `log`, and any `failure`. `timeout`
/// is for each step.
Json attempt(Job& job, const Route& route, double seconds, sennit::Duration timeout);

}  // namespace cli
