#include "base/text.hpp"

#include <algorithm>
#include <charconv>
#include <initializer_list>
#include <utility>

namespace sennit::detail {
namespace {

constexpr std::string_view white_space = " \t\n\r\v\f";

using Units = std::initializer_list<std::pair<std::string_view, double>>;

std::optional<std::uint64_t> parse_quantity(std::string_view typed, Units units) {
  const std::string text = squeeze(typed);
  double number = 0;
  const auto [unit, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc{}) return std::nullopt;
  const auto* found = std::ranges::find(units, std::string_view(unit), &Units::value_type::first);
  if (found == units.end()) return std::nullopt;
  const double value = number * found->second;
  if (!(value >= 0 && value < 0x1p63)) return std::nullopt;
  return static_cast<std::uint64_t>(value);
}

}  // namespace

std::string squeeze(std::string_view text) {
  std::string result;
  for (const char letter : text) {
    if (white_space.find(letter) != std::string_view::npos) continue;
    // Not tolower(), which follows the host program's locale.
    result += letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
  }
  return result;
}

std::vector<std::string> split_list(std::string_view text) {
  const std::string separators = "," + std::string(white_space);
  std::vector<std::string> words;
  for (std::size_t start = 0;
       (start = text.find_first_not_of(separators, start)) != std::string_view::npos;) {
    start += words.emplace_back(text.substr(start, text.find_first_of(separators, start) - start)).size();
  }
  return words;
}

std::string_view trim(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(white_space), text.size()));
  return text.substr(0, text.find_last_not_of(white_space) + 1);
}

std::optional<std::uint16_t> parse_port(std::string_view text) {
  std::uint16_t port = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), port);
  return error == std::errc{} && end == text.end() ? std::optional(port) : std::nullopt;
}

std::optional<bool> parse_switch(std::string_view text) {
  const std::string word = squeeze(text);
  if (word == "on" || word == "1" || word == "true" || word == "yes") return true;
  if (word == "off" || word == "0" || word == "false" || word == "no") return false;
  return std::nullopt;
}

std::optional<std::uint64_t> parse_size(std::string_view text) {
  // clang-format off
  return parse_quantity(text, {{"", 1}, {"b", 1},
                               {"k", 0x1p10}, {"kb", 0x1p10}, {"kib", 0x1p10},
                               {"m", 0x1p20}, {"mb", 0x1p20}, {"mib", 0x1p20},
                               {"g", 0x1p30}, {"gb", 0x1p30}, {"gib", 0x1p30},
                               {"t", 0x1p40}, {"tb", 0x1p40}, {"tib", 0x1p40}});
  // clang-format on
}

std::optional<Duration> parse_duration(std::string_view text) {
  if (const std::string word = squeeze(text); word == "inf" || word == "infinity") return forever;
  const auto nanoseconds = parse_quantity(text, {{"", 1e9},
                                                 {"us", 1e3},
                                                 {"ms", 1e6},
                                                 {"s", 1e9},
                                                 {"sec", 1e9},
                                                 {"m", 6e10},
                                                 {"min", 6e10},
                                                 {"h", 36e11}});
  if (!nanoseconds) return std::nullopt;
  return Duration(*nanoseconds);
}

}  // namespace sennit::detail
