#pragma once

// Hints that start to move cache lines between cores, whose misses would otherwise come one after another.

#include "base/bytes.hpp"

namespace sennit::detail {

inline constexpr std::size_t cache_line = 64;

inline void prefetch_lines(Bytes bytes) {
  for (std::size_t line = 0; line < bytes.size(); line += cache_line) __builtin_prefetch(bytes.data() + line);
}

/// Takes the line from the other core's cache.
inline void prefetch_for_write(const std::byte* line) {
#ifdef __x86_64__
  asm("prefetchw %0" : : "m"(*line));  // The builtin needs a compiler flag for this.
#else
  __builtin_prefetch(line, 1);
#endif
}

inline void prefetch_lines_for_write(Bytes bytes) {
  for (std::size_t line = 0; line < bytes.size(); line += cache_line) prefetch_for_write(bytes.data() + line);
}

}  // namespace sennit::detail
