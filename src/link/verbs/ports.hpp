#pragma once

// Which of this host's RDMA ports to use, and which of its addresses. Nothing here makes a system call.

#include <infiniband/verbs.h>

#include "base/settings/settings.hpp"

namespace sennit::detail::verbs {

struct Port {
  std::string device;
  std::uint8_t number = 0;
  ibv_port_attr attributes{};
  std::vector<ibv_gid_entry> gids;
  std::vector<std::uint16_t> partitions;  ///< Its table of partition keys.

  [[nodiscard]] std::string name() const { return device + ':' + std::to_string(number); }
};

/// A port, as a peer must know it.
struct PortAddress {
  ibv_gid gid;
  std::uint16_t lid;
  std::uint8_t link_layer;
  std::uint8_t mtu;     ///< An ibv_mtu.
  std::uint8_t global;  ///< It wants a global route header even within its subnet.
  std::uint8_t unused;
  std::uint16_t partition;
};

struct Choice {
  std::string device;
  std::uint8_t port;
  std::uint8_t gid_index;
  std::uint32_t gid_type;
  std::uint16_t partition_index;
  std::uint8_t service_level;
  std::uint8_t traffic_class;
  std::uint32_t max_message;
  PortAddress address;
  std::string description;
};

/// The fastest active port, InfiniBand before Ethernet, and on it RoCE v2 before v1 and IPv4 before IPv6.
/// Its partition is the first of which it is a full member.
/// Settings that name what is not there give `invalid_argument`.
Result<Choice> choose_port(const std::vector<Port>& ports, const Settings& settings);

/// Leaves the port with the chosen GID if it still has it, and otherwise with those of the same kind.
void keep_gids_like(const Choice& chosen, Port& port);

/// How to address `to` from the chosen port.
Result<ibv_ah_attr> route(const Choice& from, const PortAddress& to);

constexpr std::size_t bytes_in(std::uint8_t mtu) { return std::size_t{128} << mtu; }

}  // namespace sennit::detail::verbs
