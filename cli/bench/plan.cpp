#include "bench/plan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <sennit/log.hpp>

#include "bench/cases.hpp"
#include "support/failure.hpp"

namespace cli {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Plan, cases, sizes, depths, senders, seconds, timeout)

namespace {

constexpr std::size_t kLongestList = 64;

void check_length(std::string_view option, std::size_t length) {
  if (length >= 1 && length <= kLongestList) return;
  throw Failure(Exit::bad_input,
                fmt::format("{}: give 1 to {} values, not {}", option, kLongestList, length));
}

void check_list(std::string_view option, const std::vector<std::uint64_t>& list, double most) {
  check_length(option, list.size());
  for (const std::uint64_t value : list) check_range(option, static_cast<double>(value), 1, most);
}

}  // namespace

void check_range(std::string_view option, double value, double least, double most) {
  if (value >= least && value <= most) return;
  throw Failure(Exit::bad_input, fmt::format("{}: {} is not between {} and {}", option, value, least, most));
}

void check_plan(const Plan& plan) {
  check_length("--cases", plan.cases.size());
  for (const std::string& name : plan.cases) case_named(name);
  check_list("--sizes", plan.sizes, 256 << 20);
  check_list("--depths", plan.depths, 1'000'000);
  check_list("--senders", plan.senders, 64);
  check_range("--seconds", plan.seconds, 0.001, 60.0);
  check_range("--timeout", plan.timeout, 1.0, 3600.0);
}

std::string encode_plan(const Plan& plan) {
  nlohmann::json json = plan;
  json["sennit"] = sennit::version();
  return json.dump();
}

Plan decode_plan(std::string_view text) {
  const nlohmann::json json = nlohmann::json::parse(text);
  // The two sides take their steps in lockstep, and another release may take others.
  if (const auto theirs = json.at("sennit").get<std::string>(); theirs != sennit::version()) {
    throw Failure(Exit::bad_input,
                  fmt::format("it is for Sennit {}, and the listener has {}. Use one release on both", theirs,
                              sennit::version()));
  }
  auto plan = json.get<Plan>();
  check_plan(plan);
  return plan;
}

}  // namespace cli
