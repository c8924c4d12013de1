#pragma once

// The provider's capabilities and limits.

#include <rdma/fabric.h>

#include <climits>
#include <cstdint>

#include "sennit/sennit.hpp"

#include "libfabric1.hpp"

namespace sennit::provider::limits {

inline constexpr std::uint64_t messages = FI_MSG | FI_TAGGED;
inline constexpr std::uint64_t one_sided = FI_RMA | FI_ATOMIC;
inline constexpr std::uint64_t message_directions = FI_SEND | FI_RECV;
inline constexpr std::uint64_t one_sided_directions = FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE;
/// FI_REMOTE_COMM holds on a host with only loopback too, or Open MPI would skip the provider.
inline constexpr std::uint64_t domain_caps = FI_LOCAL_COMM | FI_REMOTE_COMM;

inline constexpr std::uint64_t transmit_caps =
    messages | one_sided | FI_SEND | FI_READ | FI_WRITE | FI_FENCE | FI_HMEM | FI_NAMED_RX_CTX;
inline constexpr std::uint64_t receive_caps = messages | one_sided | FI_RECV | FI_REMOTE_READ |
                                              FI_REMOTE_WRITE | FI_DIRECTED_RECV | FI_MULTI_RECV | FI_SOURCE |
                                              FI_SOURCE_ERR | FI_RMA_EVENT | FI_HMEM;
inline constexpr std::uint64_t caps = transmit_caps | receive_caps | domain_caps | FI_REMOTE_CQ_DATA;

/// Flags of a send that ask for something that is not done.
inline constexpr std::uint64_t refused_send_flags =
    FI_MATCH_COMPLETE | FI_COMMIT_COMPLETE | FI_TRIGGER | FI_MULTICAST;

/// Operations take effect in the order posted.
inline constexpr std::uint64_t message_order =
    fi1::order_strict | FI_ORDER_RMA_RAR | FI_ORDER_RMA_RAW | FI_ORDER_RMA_WAR | FI_ORDER_RMA_WAW |
    FI_ORDER_ATOMIC_RAR | FI_ORDER_ATOMIC_RAW | FI_ORDER_ATOMIC_WAR | FI_ORDER_ATOMIC_WAW;
inline constexpr std::size_t max_message_size = SSIZE_MAX;
/// By option, from FI_OPT_MAX_MSG_SIZE on.
inline constexpr std::array sizes{max_message_size, max_message_size, max_message_size, max_atomic_size,
                                  max_inject_size,  max_inject_size,  max_inject_size,  max_atomic_size};
inline constexpr std::size_t data_size = sizeof(std::uint64_t);
inline constexpr std::size_t key_size = sizeof(std::uint64_t);
inline constexpr std::size_t remote_ranges = 32;
/// Of a scalable endpoint, in each direction.
inline constexpr std::size_t contexts = 256;
/// Of each kind in a domain. Only descriptors and memory limit them.
inline constexpr std::size_t objects = 1 << 16;

}  // namespace sennit::provider::limits
