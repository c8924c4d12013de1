#include "base/text.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <initializer_list>
#include <utility>

namespace sennit::detail {
namespace {

constexpr std::string_view white_space = " \t\n\r\v\f";

using Words = std::initializer_list<std::string_view>;

bool is_among(std::string_view word, Words words) { return std::ranges::find(words, word) != words.end(); }

/// The bytes in a unit.
std::optional<double> size_unit(std::string_view unit) {
  if (is_among(unit, {"", "b", "byte", "bytes"})) return 1;
  double scale = 1;
  for (const std::string_view prefix : {"kilo", "mega", "giga", "tera"}) {
    scale *= 1024;
    if (unit[0] == prefix[0] && is_among(unit.substr(1), {"", "b", "i", "ib"})) return scale;
    if (unit.starts_with(prefix) && is_among(unit.substr(prefix.size()), {"byte", "bytes"})) return scale;
  }
  return std::nullopt;
}

/// The nanoseconds in a unit.
std::optional<double> time_unit(std::string_view unit) {
  // The plural is not looked for in a short unit, or "ms" would be minutes.
  if (unit.size() > 2 && unit.ends_with('s')) {
    if (is_among(unit, {"\xc2\xb5s", "\xce\xbcs"})) return 1e3;  // The micro sign, and the Greek mu.
    unit.remove_suffix(1);
  }
  if (is_among(unit, {"ns", "nsec", "nanosecond"})) return 1;
  if (is_among(unit, {"us", "usec", "microsecond"})) return 1e3;
  if (is_among(unit, {"ms", "msec", "milli", "millisecond"})) return 1e6;
  if (is_among(unit, {"s", "sec", "second"})) return 1e9;
  if (is_among(unit, {"m", "min", "minute"})) return 6e10;
  if (is_among(unit, {"h", "hr", "hour"})) return 36e11;
  if (is_among(unit, {"d", "day"})) return 864e11;
  return std::nullopt;
}

struct Quantity {
  double number = 0;
  std::string unit;
};

/// Takes a number, and the unit that follows it, off the front of `text`.
std::optional<Quantity> take_quantity(std::string_view& text) {
  Quantity quantity;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), quantity.number);
  if (error != std::errc{} || !(quantity.number >= 0)) return std::nullopt;
  text.remove_prefix(static_cast<std::size_t>(end - text.data()));
  const std::size_t size = std::min(text.find_first_of("0123456789"), text.size());
  quantity.unit = squeeze(text.substr(0, size));
  text.remove_prefix(size);
  return quantity;
}

std::optional<std::uint64_t> to_whole(double value) {
  return value < 0x1p63 ? std::optional(static_cast<std::uint64_t>(value)) : std::nullopt;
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

std::string unquote(std::string_view text) {
  // Typeset spaces, dashes and quotes, in UTF-8. The last is a byte order mark.
  constexpr std::array<std::pair<std::string_view, char>, 8> typeset{{{"\xc2\xa0", ' '},
                                                                      {"\xe2\x80\xaf", ' '},
                                                                      {"\xe2\x80\x93", '-'},
                                                                      {"\xe2\x80\x98", '\''},
                                                                      {"\xe2\x80\x99", '\''},
                                                                      {"\xe2\x80\x9c", '"'},
                                                                      {"\xe2\x80\x9d", '"'},
                                                                      {"\xef\xbb\xbf", ' '}}};
  std::string plain(text);
  for (const auto& [from, to] : typeset) {
    for (std::size_t at = 0; (at = plain.find(from, at)) != std::string::npos;)
      plain.replace(at, from.size(), 1, to);
  }
  text = trim(plain);
  while (text.size() >= 2 && (text[0] == '"' || text[0] == '\'') && text.find(text[0], 1) == text.size() - 1)
    text = trim(text.substr(1, text.size() - 2));
  return std::string(text);
}

std::vector<std::string> split_list(std::string_view text) {
  text = trim(text);
  if (text.starts_with('[') && text.find(']') == text.size() - 1) text = text.substr(1, text.size() - 2);
  const std::string separators = ",;'\"" + std::string(white_space);
  std::vector<std::string> words;
  for (std::size_t start = 0;
       (start = text.find_first_not_of(separators, start)) != std::string_view::npos;) {
    start += words.emplace_back(text.substr(start, text.find_first_of(separators, start) - start)).size();
  }
  return words;
}

WordList split_selection(std::string_view text) {
  WordList selection;
  const std::vector<std::string> words = split_list(text);
  const bool all_excluded = !words.empty() && words[0].starts_with('^');
  bool caret = false;  // A `^` may stand apart from its word.
  for (std::string_view word : words) {
    caret |= word.starts_with('^');
    word.remove_prefix(word.starts_with('^') ? 1 : 0);
    if (word.empty()) continue;
    (std::exchange(caret, false) || all_excluded ? selection.excluded : selection.included)
        .push_back(squeeze(word));
  }
  return selection;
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
  if (is_among(word, {"on", "1", "true", "t", "yes", "y", "enable", "enabled"})) return true;
  if (is_among(word, {"off", "0", "false", "f", "no", "n", "disable", "disabled"})) return false;
  return std::nullopt;
}

std::optional<std::uint64_t> parse_size(std::string_view text) {
  text = trim(text);
  const std::optional<Quantity> size = take_quantity(text);
  const std::optional<double> unit = size && text.empty() ? size_unit(size->unit) : std::nullopt;
  // Refuse "1.024" bytes: some locales would mean 1024.
  if (!unit || (*unit == 1 && size->number != std::floor(size->number))) return std::nullopt;
  return to_whole(size->number * *unit);
}

std::optional<Duration> parse_duration(std::string_view text) {
  if (is_among(squeeze(text),
               {"inf", "infinity", "infinite", "forever", "never", "none", "off", "unlimited"}))
    return forever;
  double total = 0;
  text = trim(text);
  for (bool first = true; first || !text.empty(); first = false) {
    const std::optional<Quantity> part = take_quantity(text);
    if (!part) return std::nullopt;
    const bool bare = first && text.empty() && part->unit.empty();
    const std::optional<double> unit = time_unit(bare ? "s" : std::string_view(part->unit));
    if (!unit) return std::nullopt;
    total += part->number * *unit;
  }
  const std::optional<std::uint64_t> nanoseconds = to_whole(total);
  return nanoseconds ? std::optional(Duration(*nanoseconds)) : std::nullopt;
}

}  // namespace sennit::detail
