#pragma once

#include "sennit/remote.hpp"

namespace sennit::detail {

inline bool takes_compare(AtomicOp op) { return op >= AtomicOp::swap_if_equal; }

/// Applies a valid operation to the elements of `target`. `result` may be null.
///
/// Aligned elements of up to 8 bytes are atomic with the CPU's own atomics, in any process. The others are
/// atomic only with each other, within this process.
void apply_atomic(AtomicOp op, AtomicType type, MutableBytes target, const std::byte* operand,
                  const std::byte* compare, std::byte* result);

}  // namespace sennit::detail
