#pragma once

#include <fmt/format.h>

#include "base/bytes.hpp"

namespace sennit::detail {

[[gnu::cold, gnu::noinline]] inline Status past_limit(std::string_view what, std::size_t value,
                                                      std::size_t limit) {
  return {Errc::too_large, fmt::format("{} is {}, and the limit is {}", what, value, limit)};
}

inline Status check_pieces(std::size_t count) {
  return count <= max_segments ? Status() : past_limit("the number of pieces", count, max_segments);
}

inline Status check_source(std::span<const Bytes> pieces, bool copy) {
  if (Status checked = check_pieces(pieces.size()); !checked) return checked;
  const std::size_t size = copy ? total_size(pieces) : 0;
  return size <= max_inject_size ? Status() : past_limit("the size of an inject", size, max_inject_size);
}

}  // namespace sennit::detail
