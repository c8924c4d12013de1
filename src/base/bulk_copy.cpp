#include "base/bulk_copy.hpp"

#include <cstring>

#include "base/prefetch.hpp"

#ifdef __x86_64__
#include <emmintrin.h>
#define SENNIT_WIDE_VECTORS [[gnu::target("avx2")]]
#else
#define SENNIT_WIDE_VECTORS
#endif

namespace sennit::detail {
namespace {

[[gnu::always_inline]] inline void copy_line(std::byte* to, const std::byte* from) {
  // clang honours the alignment only on the alias, and not on the type behind it.
  using Half [[gnu::aligned(1), gnu::may_alias]] = char __attribute__((vector_size(cache_line / 2)));
  const Half first = *reinterpret_cast<const Half*>(from);
  const Half second = *reinterpret_cast<const Half*>(from + sizeof(Half));
  *reinterpret_cast<Half*>(to) = first;
  *reinterpret_cast<Half*>(to + sizeof(Half)) = second;
}

}  // namespace

SENNIT_WIDE_VECTORS void copy_with_vectors(std::byte* to, Bytes bytes) {
  const std::byte* const from = bytes.data();
  const std::size_t size = bytes.size();
  constexpr std::size_t parts = 4;
  const std::size_t start = -reinterpret_cast<std::uintptr_t>(to) % cache_line;
  const std::size_t part = size >= 8 << 10 ? (size - start) / (parts * cache_line) * cache_line : 0;
  const std::size_t rest = start + parts * part;
  for (std::size_t done = start; done < start + part; done += cache_line) {
    for (std::size_t at = done; at < rest; at += part) {
      __builtin_prefetch(from + at + 8 * cache_line);
      copy_line(to + at, from + at);
    }
  }
  for (std::size_t at = rest; at + cache_line <= size; at += cache_line) copy_line(to + at, from + at);
  copy_line(to + size - cache_line, from + size - cache_line);
  // Last, because in a ring this is the line that the reader is polling.
  copy_line(to, from);
}

void copy_bulk(std::byte* to, Bytes from) {
#ifdef __x86_64__
  // Vectors beat memcpy on Zen 3 and its family, and lose by as much on Zen 5.
  if (__builtin_cpu_is("amdfam19h") && __builtin_cpu_supports("avx2")) return copy_with_vectors(to, from);
#endif
  std::memcpy(to, from.data(), from.size());
}

void copy_streaming(std::byte* to, Bytes from) {
#ifdef __x86_64__
  const std::size_t start = -reinterpret_cast<std::uintptr_t>(to) % cache_line;
  const std::size_t end = start + (from.size() - start) / cache_line * cache_line;
  for (std::size_t line = start; line < end; line += cache_line) {
    for (std::size_t at = line; at < line + cache_line; at += sizeof(__m128i)) {
      _mm_stream_si128(reinterpret_cast<__m128i*>(to + at),
                       _mm_loadu_si128(reinterpret_cast<const __m128i*>(from.data() + at)));
    }
  }
  std::memcpy(to + end, from.data() + end, from.size() - end);
  _mm_sfence();  // A later release does not order streaming stores.
  std::memcpy(to, from.data(), start);
#else
  copy_bulk(to, from);
#endif
}

}  // namespace sennit::detail
