#include "support/text.hpp"

#include <fmt/format.h>
#include <sys/utsname.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <fstream>
#include <optional>
#include <set>
#include <sstream>

#include "support/failure.hpp"

namespace cli {
namespace {

constexpr std::string_view kSeparators = ",; \t\r\n";

/// Removes the longest prefix whose characters pass `test`, and returns it.
std::string_view take_while(std::string_view& text, auto test) {
  const std::string_view taken(text.begin(), std::ranges::find_if_not(text, test));
  text.remove_prefix(taken.size());
  return taken;
}

std::optional<double> scale_of(std::string unit) {
  std::ranges::transform(unit, unit.begin(), [](unsigned char c) { return std::tolower(c); });
  if (unit.empty() || unit == "b") return 1;
  const std::size_t power = std::string_view("kmgt").find(unit[0]);
  const std::string rest = unit.substr(1);
  if (power == std::string_view::npos || !(rest.empty() || rest == "b" || rest == "i" || rest == "ib"))
    return {};
  return std::pow(1024.0, power + 1);
}

std::optional<std::uint64_t> take_quantity(std::string_view& text) {
  const std::string_view digits =
      take_while(text, [](unsigned char c) { return std::isdigit(c) || c == '.'; });
  take_while(text, [](char c) { return c == ' '; });
  const auto scale = scale_of(std::string(take_while(text, [](unsigned char c) { return std::isalpha(c); })));
  double number = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number);
  // A leading zero gives away a thousands separator: "1,024" is not the list of 1 and 24.
  const bool padded = digits.size() > 1 && digits[0] == '0' && digits[1] != '.';
  if (error != std::errc() || end != digits.end() || padded || !scale) return {};
  const double value = number * *scale;
  if (value != std::floor(value) || value > 0x1p53) return {};
  return static_cast<std::uint64_t>(value);
}

}  // namespace

std::vector<std::uint64_t> parse_quantities(std::string_view option, std::string_view list) {
  std::set<std::uint64_t> values;
  std::string_view rest = list;
  const auto skip_separators = [&] {
    take_while(rest, [](char c) { return kSeparators.find(c) != std::string_view::npos; });
  };
  skip_separators();
  do {
    const auto value = take_quantity(rest);
    if (!value) {
      throw Failure(
          Exit::bad_input,
          fmt::format("{}: cannot read '{}'. Give whole numbers without thousands separators, such as "
                      "8,1000,64k",
                      option, list));
    }
    values.insert(*value);
    skip_separators();
  } while (!rest.empty());
  return {values.begin(), values.end()};
}

std::string format_size(std::uint64_t bytes) {
  constexpr std::array kUnits{"B", "KiB", "MiB", "GiB"};
  std::size_t unit = 0;
  for (; bytes != 0 && bytes % 1024 == 0 && unit + 1 < kUnits.size(); ++unit) bytes /= 1024;
  return fmt::format("{} {}", bytes, kUnits[unit]);
}

std::string format_figure(double value) {
  const int decimals = value > 0 ? 2 - static_cast<int>(std::floor(std::log10(value))) : 0;
  return fmt::format("{:.{}f}", value, std::clamp(decimals, 0, 9));
}

std::string printable(std::string_view text) {
  std::string safe(text);
  std::ranges::replace_if(
      safe, [](unsigned char c) { return std::iscntrl(c); }, '?');
  return safe;
}

std::string_view trimmed(std::string_view text) {
  take_while(text, [](unsigned char c) { return std::isspace(c); });
  return text.substr(0, text.find_last_not_of(" \t\r\n") + 1);
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream{std::string(text)};
  for (std::string part; std::getline(stream, part, separator);) {
    if (!trimmed(part).empty()) parts.emplace_back(trimmed(part));
  }
  return parts;
}

std::string first_line_of(const std::string& file) {
  std::string line;
  std::getline(std::ifstream(file), line);
  return line;
}

std::string host_name() {
  utsname names{};
  uname(&names);
  return names.nodename;
}

std::string shell_word(std::string_view text) {
  const auto plain = [](unsigned char c) {
    return std::isalnum(c) || std::string_view("_-+.,/").find(static_cast<char>(c)) != std::string_view::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, plain)) return std::string(text);
  std::string word = "'";
  for (const char c : text) word += c == '\'' ? std::string(R"('\'')") : std::string(1, c);
  return word + "'";
}

}  // namespace cli
