#pragma once

#include <span>

#include "bench/plan.hpp"
#include "bench/results.hpp"

namespace cli {

struct Party;

/// The figures of one point. Only the leader's mean anything.
struct Reading {
  std::vector<double> values;
  bool disturbed = false;  ///< A process had to share its core.
};

/// Something that can be measured.
struct Case {
  Series blank;  ///< Without points.
  std::vector<std::uint64_t> (*points_in)(const Plan& plan);
  Reading (*measure)(const Party& party, std::uint64_t at);  ///< Both processes call this.
};

/// In the order in which they run.
std::span<const Case> all_cases();

/// Throws a Failure that lists the names if there is no such case.
const Case& case_named(std::string_view name);

}  // namespace cli
