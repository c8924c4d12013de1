#include "base/bulk_copy.hpp"

#include <cstring>

#ifdef __x86_64__
#include <emmintrin.h>
#endif

// The sanitizers are not ready when the loader picks a clone, and clang 14 does not say whether they are on.
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_ADDRESS__) && \
    !defined(__SANITIZE_THREAD__)
#define SENNIT_WIDE_VECTORS __attribute__((target_clones("avx2", "default")))
#else
#define SENNIT_WIDE_VECTORS
#endif

namespace sennit::detail {
namespace {

constexpr std::size_t cache_line = 64;

SENNIT_WIDE_VECTORS std::size_t copy_interleaved(std::byte* to, const std::byte* from, std::size_t size) {
  using Half = char __attribute__((vector_size(cache_line / 2), aligned(1), may_alias));
  constexpr std::size_t parts = 4;
  const std::size_t part = size / (parts * cache_line) * cache_line;
  for (std::size_t done = 0; done < part; done += cache_line) {
    for (std::size_t at = done; at < parts * part; at += part) {
      __builtin_prefetch(from + at + 8 * cache_line);
      const Half first = *reinterpret_cast<const Half*>(from + at);
      const Half second = *reinterpret_cast<const Half*>(from + at + sizeof(Half));
      *reinterpret_cast<Half*>(to + at) = first;
      *reinterpret_cast<Half*>(to + at + sizeof(Half)) = second;
    }
  }
  return parts * part;
}

}  // namespace

void copy_bulk(std::byte* to, Bytes from) {
  constexpr std::size_t worthwhile = 8 << 10;
  const std::size_t done = from.size() >= worthwhile ? copy_interleaved(to, from.data(), from.size()) : 0;
  std::memcpy(to + done, from.data() + done, from.size() - done);
}

void copy_streaming(std::byte* to, Bytes from) {
  std::size_t done = 0;
#ifdef __x86_64__
  for (; done + cache_line <= from.size(); done += cache_line) {
    for (std::size_t at = done; at < done + cache_line; at += sizeof(__m128i)) {
      _mm_stream_si128(reinterpret_cast<__m128i*>(to + at),
                       _mm_loadu_si128(reinterpret_cast<const __m128i*>(from.data() + at)));
    }
  }
  _mm_sfence();  // Such stores are not ordered by a later release.
#endif
  std::memcpy(to + done, from.data() + done, from.size() - done);
}

}  // namespace sennit::detail
