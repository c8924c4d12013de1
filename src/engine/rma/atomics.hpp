#pragma once

#include "sennit/remote.hpp"

namespace sennit::detail {

inline bool takes_compare(AtomicOp op) { return op >= AtomicOp::swap_if_equal; }

/// Whether the CPU can update an element of that size there.
inline bool is_lock_free(const std::byte* element, std::size_t size) {
  return size <= sizeof(std::uint64_t) && reinterpret_cast<std::uintptr_t>(element) % size == 0;
}

/// Applies a valid operation to the elements of `target`. `result` may be null.
///
/// Aligned elements of up to 8 bytes are atomic with the CPU's own atomics, in any process. The others are
/// atomic only with each other, within this process.
void apply_atomic(AtomicOp op, AtomicType type, MutableBytes target, const std::byte* operand,
                  const std::byte* compare, std::byte* result);

void apply_signal(std::byte* word, std::uint64_t value, bool add);

/// An element's size is a power of two, which spares a division.
inline bool is_whole_elements(std::size_t size, std::size_t element) { return (size & (element - 1)) == 0; }

}  // namespace sennit::detail
