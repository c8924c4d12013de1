#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <string_view>

namespace bench {

enum class Case { latency, rate, bandwidth, exchange, reverse, put, get, fetch_add, overlap };

inline constexpr std::array<std::string_view, 9> kCaseNames{
    "latency", "rate", "bandwidth", "exchange", "reverse", "put", "get", "fetch-add", "overlap"};

inline std::string_view name_of(Case which) { return kCaseNames.at(static_cast<std::size_t>(which)); }

inline bool is_one_sided(Case which) {
  return which == Case::put || which == Case::get || which == Case::fetch_add;
}

/// The most messages per acknowledgement in the rate, bandwidth and exchange cases.
inline constexpr std::size_t kWindow = 64;

/// A window shrinks above 1 MiB a message, so that a step stays short.
inline std::size_t window_for(std::size_t size) {
  return std::clamp<std::size_t>((kWindow << 20) / std::max<std::size_t>(size, 1), 2, kWindow);
}

/// One measurement to make. Both sides must be given the same.
struct Work {
  Case which = Case::latency;
  std::size_t size = 8;
  double seconds = 0.2;
  std::size_t span = 0;       ///< Rate and bandwidth: the bytes of buffers to rotate through, or 0 for one.
  std::size_t depth = 10000;  ///< Reverse: the receives that are posted at once.
  bool percentiles = false;   ///< Latency: also time round trips one by one.
};

/// The most operations that a transport has unfinished during `work`.
inline std::size_t most_pending(const Work& work) {
  return 2 * kWindow + (work.which == Case::reverse ? work.depth : 0);
}

}  // namespace bench
