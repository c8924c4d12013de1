#include "bench/cases.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "bench/first_message.hpp"
#include "bench/many_to_one.hpp"
#include "measure/patterns/measure.hpp"
#include "support/failure.hpp"

namespace cli {
namespace {

std::vector<std::uint64_t> each_size(const Plan& plan) { return plan.sizes; }
std::vector<std::uint64_t> each_depth(const Plan& plan) { return plan.depths; }
std::vector<std::uint64_t> each_sender_count(const Plan& plan) { return plan.senders; }
std::vector<std::uint64_t> one_word(const Plan& /*plan*/) { return {sizeof(std::uint64_t)}; }

template <bench::Case kWhich>
Reading pattern(const Party& party, std::uint64_t at) {
  constexpr double kFairShare = 0.8;
  bench::Work work{.which = kWhich, .seconds = party.seconds, .percentiles = kWhich == bench::Case::latency};
  (kWhich == bench::Case::reverse ? work.depth : work.size) = at;
  const bench::Measurement found = bench::measure(party.transport, party.side, work);
  Reading reading{{found.value}, found.timing.core_share < kFairShare};
  if (const auto& tail = found.percentiles) reading.values = {tail->median, tail->p99, tail->p999};
  return reading;
}

Reading first_message(const Party& party, std::uint64_t size) {
  return {{time_first_message(party, size) * 1e6}};
}

Reading many_to_one(const Party& party, std::uint64_t senders) {
  return {{rate_from_many(party, senders) / 1e6}};
}

Series blank(const char* name, const char* description, const char* axis, const char* unit,
             std::vector<std::string> columns = {"median"}) {
  return {name, description, axis, unit, std::move(columns), {}};
}

}  // namespace

std::span<const Case> all_cases() {
  using enum bench::Case;
  static const std::vector<Case> cases{
      {blank("latency", "Half a round trip.", "size", "ns", {"median", "p99", "p99.9"}), each_size,
       pattern<latency>},
      {blank("rate", "Messages one way, in windows with one answer.", "size", "M/s"), each_size,
       pattern<rate>},
      {blank("bandwidth", "Bytes one way, in windows with one answer.", "size", "GB/s"), each_size,
       pattern<bandwidth>},
      {blank("exchange", "Bytes each way, while both sides send.", "size", "GB/s"), each_size,
       pattern<exchange>},
      {blank("put", "One put to ordinary memory, until it completes.", "size", "ns"), each_size,
       pattern<put>},
      {blank("get", "One get from ordinary memory.", "size", "ns"), each_size, pattern<get>},
      {blank("first-message", "A message and its answer between fresh endpoints.", "size", "us"), each_size,
       first_message},
      {blank("fetch-add", "One atomic fetch-add on ordinary memory.", "size", "ns"), one_word,
       pattern<fetch_add>},
      {blank("matching", "Each message, when receives are matched in reverse.", "depth", "ns"), each_depth,
       pattern<reverse>},
      {blank("many-to-one", "8-byte messages from many processes to one.", "senders", "M/s", {"total"}),
       each_sender_count, many_to_one},
  };
  return cases;
}

const Case& case_named(std::string_view name) {
  std::vector<std::string_view> names;
  for (const Case& each : all_cases()) {
    if (each.blank.name == name) return each;
    names.push_back(each.blank.name);
  }
  throw Failure(Exit::bad_input,
                fmt::format("--cases: there is no case '{}'. Choose from {}", name, fmt::join(names, ", ")));
}

}  // namespace cli
