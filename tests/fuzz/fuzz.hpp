#pragma once

#include <cstdlib>

#include "base/bytes.hpp"

namespace sennit::detail {

/// Each target defines this.
void fuzz(Bytes input);

inline void require(bool holds) {
  if (!holds) std::abort();
}

/// Moves a piece, whose length is its first byte, off the front of `input`.
inline Bytes take_piece(Bytes& input) {
  std::uint8_t size = 0;
  take(input, size);
  const Bytes piece = input.first(std::min<std::size_t>(size, input.size()));
  input = input.subspan(piece.size());
  return piece;
}

}  // namespace sennit::detail

// NOLINTNEXTLINE(misc-definitions-in-headers): each target is one file
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  sennit::detail::fuzz(std::as_bytes(std::span(data, size)));
  return 0;
}
