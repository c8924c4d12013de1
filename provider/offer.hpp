#pragma once

// The provider's capabilities and limits.

#include <rdma/fabric.h>

#include <climits>
#include <cstdint>

namespace sennit::provider::offer {

/// Given only when asked for, or when nothing is.
inline constexpr std::uint64_t primary_caps = FI_MSG | FI_TAGGED | FI_DIRECTED_RECV;
inline constexpr std::uint64_t directions = FI_SEND | FI_RECV;
/// FI_REMOTE_COMM holds on a host with only loopback too, or Open MPI would skip the provider.
inline constexpr std::uint64_t domain_caps = FI_LOCAL_COMM | FI_REMOTE_COMM;
inline constexpr std::uint64_t caps =
    primary_caps | directions | domain_caps | FI_MULTI_RECV | FI_REMOTE_CQ_DATA;

inline constexpr std::uint64_t transmit_caps = FI_MSG | FI_TAGGED | FI_SEND;
inline constexpr std::uint64_t receive_caps = FI_MSG | FI_TAGGED | FI_RECV | FI_DIRECTED_RECV | FI_MULTI_RECV;

inline constexpr std::uint64_t message_order = FI_ORDER_SAS;
inline constexpr std::size_t max_message_size = SSIZE_MAX;
inline constexpr std::size_t data_size = sizeof(std::uint64_t);
inline constexpr std::size_t key_size = sizeof(std::uint64_t);
/// Of each kind in a domain. Only descriptors and memory limit them.
inline constexpr std::size_t objects = 1 << 16;

}  // namespace sennit::provider::offer
