#pragma once

#include "check/survey.hpp"

namespace cli {

/// One link between two ranks.
struct Route {
  std::string link;
  std::string port;                    ///< Of `rc`, at both ends. Blank for the endpoints' own choice.
  std::array<std::size_t, 2> ranks{};  ///< The first leads.
  std::array<std::string, 2> hosts{};
  double gigabits = 0;  ///< The nominal rate of the slower end's port, or 0.

  [[nodiscard]] std::string name() const { return port.empty() ? link : link + " on " + port; }
  [[nodiscard]] std::string ends() const;
};
void to_json(Json& json, const Route& route);
void from_json(const Json& json, Route& route);

/// Rounds of routes that share no host, and so can be tried at once. The hosts form a ring: each is tried
/// with both its neighbours, which tells a slow host from a slow pair.
std::vector<std::vector<Route>> schedule(const std::vector<Survey>& hosts);

}  // namespace cli
