#pragma once

#include "check/schedule.hpp"

namespace cli {

/// A route, and what attempt() has found at its two ends.
struct Outcome {
  Route route;
  std::array<Json, 2> ends;

  /// Nothing if that step was not reached.
  [[nodiscard]] std::optional<double> figure(const std::string& step) const;
};

/// A row for each route, with its figures beside its port's nominal rate.
std::string speed_table(const std::vector<Survey>& hosts, const std::vector<Outcome>& outcomes);

/// Reports the hosts' own findings, each link's promises, and the routes, rails and hosts that fail or are
/// slow.
void judge(const std::vector<Survey>& hosts, const std::vector<Outcome>& outcomes, Report& report);

}  // namespace cli
