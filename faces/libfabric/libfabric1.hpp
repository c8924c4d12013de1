#pragma once

#include <cstdint>

/// Values that programs still pass, but whose names libfabric 2's headers have dropped or warn of. Each is
/// the FI_ constant of the same name.
namespace sennit::fi1 {

inline constexpr int mr_basic = 1 << 0;
inline constexpr int mr_scalable = 1 << 1;
inline constexpr std::uint64_t order_strict = 0x1ff;
inline constexpr std::uint64_t buffered_recv = 1ULL << 51;
inline constexpr std::uint64_t local_mr = 1ULL << 55;
inline constexpr std::uint32_t prov_specific = 1U << 31;

}  // namespace sennit::fi1
