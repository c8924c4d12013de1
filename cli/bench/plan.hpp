#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace cli {

/// What to measure. The side that leads chooses it, and tells the other.
struct Plan {
  std::vector<std::string> cases;
  std::vector<std::uint64_t> sizes;
  std::vector<std::uint64_t> depths;
  std::vector<std::uint64_t> senders;
  double seconds = 0;  ///< For each point.
  double timeout = 0;  ///< Seconds by which a point may overrun.
};

/// These throw a Failure that names the option, unless it is within the limits.
void check_range(std::string_view option, double value, double least, double most);
void check_plan(const Plan& plan);

std::string encode_plan(const Plan& plan);
/// Reads and checks a peer's plan.
Plan decode_plan(std::string_view text);

}  // namespace cli
