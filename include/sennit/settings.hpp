#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "sennit/export.hpp"

namespace sennit {
inline namespace v1 {

/// A setting, as an endpoint that opened now would take it.
struct SettingState {
  enum class Origin : std::uint8_t { built_in = 0, environment = 1, option = 2 };

  std::string name{};
  std::string value{};  ///< A job key is shown as "(hidden)".
  Origin origin = Origin::built_in;
  std::string default_value{};
  std::string takes{};
  std::string help{};
  std::string fault{};  ///< Why the value would be refused, if it would.
  std::array<std::uint64_t, 2> reserved{};
};

/// Every setting, given EndpointOptions::settings. Throws std::bad_alloc.
SENNIT_API std::vector<SettingState> list_settings(const std::map<std::string, std::string>& overrides = {});
/// A sentence for each variable in the environment that looks like a mistyped setting. Throws std::bad_alloc.
SENNIT_API std::vector<std::string> mistyped_settings();

}  // namespace v1
}  // namespace sennit
