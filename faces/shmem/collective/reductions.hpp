#pragma once

#include "collective/team.hpp"

namespace sennit::shmem {

/// Sets each of `into` to itself combined with the same one of `with`.
using Combine = void (*)(void* into, const void* with, std::size_t count);

/// Every member gets the same bits.
Outcome reduce(const Team& team, void* dest, const void* source, std::size_t count, std::size_t width,
               Combine combine);

/// Integers wrap, and do not overflow.
template <typename T>
using Wrapping = std::conditional_t<std::is_integral_v<T>, std::uint64_t, T>;

// clang-format off
struct And { template <typename T> static auto of(T a, T b) { return a & b; } };
struct Or { template <typename T> static auto of(T a, T b) { return a | b; } };
struct Xor { template <typename T> static auto of(T a, T b) { return a ^ b; } };
struct Max { template <typename T> static auto of(T a, T b) { return a < b ? b : a; } };
struct Min { template <typename T> static auto of(T a, T b) { return b < a ? b : a; } };
struct Sum { template <typename T> static auto of(T a, T b) { return Wrapping<T>(a) + Wrapping<T>(b); } };
struct Prod { template <typename T> static auto of(T a, T b) { return Wrapping<T>(a) * Wrapping<T>(b); } };
// clang-format on

template <typename Op, typename T>
void combine(void* into, const void* with, std::size_t count) {
  T* const results = static_cast<T*>(into);
  for (std::size_t i = 0; i < count; ++i)
    results[i] = static_cast<T>(Op::of(results[i], static_cast<const T*>(with)[i]));
}

}  // namespace sennit::shmem
