#include "base/settings/interface_filter.hpp"

#include <fnmatch.h>

#include <algorithm>

#include "base/text.hpp"

namespace sennit::detail {
namespace {

constexpr unsigned ip_bits = 128;

std::optional<InterfaceFilter::Pattern> parse_pattern(std::string word) {
  if (word.starts_with('=')) word.erase(0, 1);  // NCCL marks an exact name so.
  if (word == "all" || word == "any" || word == "auto") word = "*";
  const std::size_t slash = word.find('/');
  InterfaceFilter::Pattern pattern{
      .text = word, .network = Ip::parse(word.substr(0, slash)), .prefix_length = ip_bits};
  if (slash == std::string::npos) return pattern;
  const std::optional<std::uint16_t> length = parse_port(std::string_view(word).substr(slash + 1));
  if (!pattern.network || !length) return std::nullopt;
  pattern.prefix_length = *length + (pattern.network->is_v4() ? ip_bits - 32 : 0);
  return pattern.prefix_length <= ip_bits ? std::optional(pattern) : std::nullopt;
}

bool parse_patterns(const std::vector<std::string>& words, std::vector<InterfaceFilter::Pattern>& patterns) {
  for (const std::string& word : words) {
    std::optional<InterfaceFilter::Pattern> pattern = parse_pattern(word);
    if (!pattern) return false;
    patterns.push_back(std::move(*pattern));
  }
  return true;
}

}  // namespace

bool InterfaceFilter::Pattern::matches(std::string_view name, const Ip& ip) const {
  if (!network) return fnmatch(text.c_str(), squeeze(name).c_str(), 0) == 0;
  for (unsigned bit = 0; bit < prefix_length; ++bit) {
    if (((network->octets[bit / 8] ^ ip.octets[bit / 8]) & 0x80 >> bit % 8) != 0) return false;
  }
  return network->is_v4() == ip.is_v4();
}

std::optional<InterfaceFilter> InterfaceFilter::parse(std::string_view text) {
  const WordList words = split_selection(text);
  InterfaceFilter filter;
  if (!parse_patterns(words.included, filter.wanted) || !parse_patterns(words.excluded, filter.excluded) ||
      filter.takes_all())
    return std::nullopt;
  if (filter.wanted.size() == 1 && filter.wanted[0].text == "*") filter.wanted.clear();
  return filter;
}

std::optional<std::size_t> InterfaceFilter::rank(std::string_view name, const Ip& ip) const {
  const auto matches = [&](const Pattern& pattern) { return pattern.matches(name, ip); };
  const auto found = std::ranges::find_if(wanted, matches);
  if ((found == wanted.end() && !wanted.empty()) || std::ranges::any_of(excluded, matches))
    return std::nullopt;
  return found - wanted.begin();
}

}  // namespace sennit::detail
