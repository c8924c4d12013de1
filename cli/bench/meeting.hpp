#pragma once

// The ways in which the two sides find each other. Each waits `wait` seconds for the other.

#include "bench/plan.hpp"
#include "bench/results.hpp"

namespace cli {

Results measure_here(const Plan& plan);

Results measure_with(const std::string& listener, const Plan& plan, double wait);

/// Serves one client.
void serve_at(const std::string& port, double wait);

}  // namespace cli
