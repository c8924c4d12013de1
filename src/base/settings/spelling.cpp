#include "base/settings/spelling.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace sennit::detail {
namespace {

/// The letters to add, drop, change or swap with a neighbour.
std::size_t slips_between(std::string_view a, std::string_view b) {
  std::vector slips(a.size() + 1, std::vector<std::size_t>(b.size() + 1));
  for (std::size_t i = 0; i <= a.size(); ++i) {
    for (std::size_t j = 0; j <= b.size(); ++j) {
      std::size_t& least = slips[i][j] = std::max(i, j);
      if (i == 0 || j == 0) continue;
      least = std::min(
          {slips[i - 1][j] + 1, slips[i][j - 1] + 1, slips[i - 1][j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        least = std::min(least, slips[i - 2][j - 2] + 1);
    }
  }
  return slips.back().back();
}

}  // namespace

std::string_view nearest(std::string_view typed, std::span<const std::string_view> words) {
  constexpr std::size_t longest = 64;
  const std::string clean = squeeze(typed.substr(0, longest));
  std::string_view best;
  std::size_t fewest = longest;
  for (const std::string_view word : words) {
    const std::string meant = squeeze(word);
    const std::size_t slips = slips_between(clean, meant);
    const bool close = slips <= (meant.size() > 5 ? 2 : 1) || clean.starts_with(meant) ||
                       (clean.size() > 3 && meant.find(clean) != std::string::npos);
    if (close && slips < fewest) std::tie(best, fewest) = std::pair(word, slips);
  }
  return best;
}

}  // namespace sennit::detail
