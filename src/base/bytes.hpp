#pragma once

#include <algorithm>
#include <bit>
#include <cstring>
#include <type_traits>

#include "base/bulk_copy.hpp"
#include "sennit/operation.hpp"

namespace sennit::detail {

static_assert(std::endian::native == std::endian::little, "wire structs are copied as they lie in memory");

template <typename T>
requires std::is_trivially_copyable_v<T> Bytes bytes_of(const T& value) {
  return std::as_bytes(std::span(&value, 1));
}

template <typename T>
requires std::is_trivially_copyable_v<T> T load(const std::byte* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <typename T>
requires std::is_trivially_copyable_v<T> std::byte* store(std::byte* to, const T& value) {
  std::memcpy(to, &value, sizeof value);
  return to + sizeof value;
}

/// Moves a T off the front of `bytes`, if that many are there.
template <typename T>
bool take(Bytes& bytes, T& value) {
  if (bytes.size() < sizeof value) return false;
  value = load<T>(bytes.data());
  bytes = bytes.subspan(sizeof value);
  return true;
}

inline constexpr std::size_t copied_inline = 16;

/// memcpy that spares short messages the call, and takes null pointers with a size of 0.
inline void copy_bytes(std::byte* to, const std::byte* from, std::size_t size) {
  if (size > copied_inline) [[unlikely]] {
    size<least_bulk || size> most_bulk ? void(std::memcpy(to, from, size)) : copy_bulk(to, {from, size});
  } else if (size >= 8) [[likely]] {
    std::memcpy(to, from, 8);
    std::memcpy(to + size - 8, from + size - 8, 8);
  } else if (size >= 4) {
    std::memcpy(to, from, 4);
    std::memcpy(to + size - 4, from + size - 4, 4);
  } else if (size > 0) {
    to[0] = from[0];
    to[size / 2] = from[size / 2];
    to[size - 1] = from[size - 1];
  }
}

/// Writes a word with one store: a second could undo its owner's reaction to the first.
inline void copy_once(std::byte* to, Bytes from) {
  switch (from.size()) {
    case 8: return void(std::memcpy(to, from.data(), 8));
    case 4: return void(std::memcpy(to, from.data(), 4));
    case 2: return void(std::memcpy(to, from.data(), 2));
    case 1: return void(*to = from[0]);
    default: copy_bytes(to, from.data(), from.size());
  }
}

inline void gather(std::byte* to, std::span<const Bytes> pieces) {
  for (const Bytes piece : pieces) {
    copy_bytes(to, piece.data(), piece.size());
    to += piece.size();
  }
}

/// Fills the pieces in turn, with as much of `bytes` as fits.
inline void scatter(std::span<const MutableBytes> pieces, Bytes bytes) {
  for (const MutableBytes piece : pieces) {
    const std::size_t part = std::min(bytes.size(), piece.size());
    copy_bytes(piece.data(), bytes.data(), part);
    bytes = bytes.subspan(part);
  }
}

template <typename Piece>
std::size_t total_size(std::span<const Piece> pieces) {
  std::size_t size = 0;
  for (const Piece& piece : pieces) size += piece.size();
  return size;
}

}  // namespace sennit::detail
