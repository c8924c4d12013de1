#pragma once

#include "sennit/collective.hpp"

namespace sennit::detail {

/// Sets `count` elements to those of `left` combined with those of `right`. Nothing need be aligned, and `to`
/// may be either operand.
using Combine = void (*)(std::byte* to, const std::byte* left, const std::byte* right, std::size_t count);

/// The baseline is SSE2 on x86-64, and NEON on Arm.
enum class InstructionSet : std::uint8_t { baseline, avx2, avx512 };
InstructionSet best_instruction_set();

/// Null if the operation makes no sense for the type. Every set gives the same results.
Combine combine_for(Reduction reduction, InstructionSet set = best_instruction_set());

inline constexpr std::size_t max_element_size = 2 * sizeof(long double);

}  // namespace sennit::detail
