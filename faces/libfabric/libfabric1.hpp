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

/// Values that libfabric 1.17's headers lack, and that a program built with later ones may pass.
namespace sennit::fi2 {

inline constexpr int progress_control_unified = 3;

inline constexpr int opt_cuda_api_permitted = 10;
inline constexpr int opt_shared_memory_permitted = 11;
/// FI_OPT_MAX_MSG_SIZE. Those for tagged messages, RMA and atomics follow, and then the four for injects.
inline constexpr int opt_max_msg_size = 12;

}  // namespace sennit::fi2
