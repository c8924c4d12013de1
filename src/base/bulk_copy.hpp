#pragma once

// Copies of kilobytes to and from memory that another core uses.

#include "sennit/operation.hpp"

namespace sennit::detail {

/// The sizes at which memcpy is not always the best choice.
inline constexpr std::size_t least_bulk = 2 << 10;
inline constexpr std::size_t most_bulk = 32 << 10;

// These take at least least_bulk bytes.

/// memcpy, or copy_with_vectors() on a CPU where memcpy's `rep movsb` is slow on another core's lines.
void copy_bulk(std::byte* to, Bytes from);

/// Walks several parts of a long copy at once, so that more cache misses are in flight. On x86 it needs AVX2.
void copy_with_vectors(std::byte* to, Bytes from);

/// Uses non-temporal stores, where the CPU has them.
void copy_streaming(std::byte* to, Bytes from);

}  // namespace sennit::detail
