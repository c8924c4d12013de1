#pragma once

// Copies of tens of kilobytes to and from memory that another core uses.

#include "sennit/operation.hpp"

namespace sennit::detail {

/// Walks several parts at once. The hardware then has more cache misses in flight than under memcpy.
void copy_bulk(std::byte* to, Bytes from);

/// Writes past the caches, where the CPU can. `to` is aligned to 64 bytes.
void copy_streaming(std::byte* to, Bytes from);

}  // namespace sennit::detail
