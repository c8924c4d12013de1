#pragma once

// Which of this host's RDMA ports to use, and which of their addresses. Nothing here makes a system call.

#include <infiniband/verbs.h>

#include "base/settings/settings.hpp"

namespace sennit::detail::verbs {

/// An endpoint uses the best of them if a host has more.
inline constexpr std::size_t max_ports = 16;

struct Port {
  std::string device;
  std::uint8_t number = 0;
  ibv_port_attr attributes{};
  std::vector<ibv_gid_entry> gids;
  std::vector<std::uint16_t> partitions;  ///< Its table of partition keys.
  int distance = 0;                       ///< From this process's CPUs, as NUMA counts it.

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
  int gigabits;
  int distance;
  bool link_local;  ///< It is a RoCE port without an IP address.

  [[nodiscard]] std::string name() const { return device + ':' + std::to_string(port); }
  /// The lower the better. Ports of one grade can be each other's rails.
  [[nodiscard]] std::tuple<bool, bool, int> grade() const {
    return {address.link_layer == IBV_LINK_LAYER_ETHERNET, link_local, -gigabits};
  }
};

/// A port that proposes a path, in a PortName.
struct Proposer {
  PortAddress address;
  std::array<char, 39> name;
  std::uint8_t second;  ///< Not 0 if it has tried the other side's first choice.

  static Proposer of(const Choice& port, bool second);
};

/// The active ports, and never none: InfiniBand before Ethernet, then the fastest, then the nearest. On each,
/// RoCE v2 comes before v1 and IPv4 before IPv6, and the partition is the first of which it is a full member.
/// Settings that name what is not there give `invalid_argument`.
Result<std::vector<Choice>> choose_ports(const std::vector<Port>& ports, const Settings& settings);

/// A GID does not give its netmask, so that of IPv4 is taken to be the usual one.
bool share_subnet(const PortAddress& one, const PortAddress& other);

/// The places in `own` of the ports that could answer, in the order in which to try them. First come those of
/// the proposer's subnet. A second choice is its namesake, which is wired alike where hosts have several
/// fabrics that nothing tells apart.
std::vector<std::size_t> match_ports(std::span<const Choice> own, const Proposer& theirs);

/// Leaves the port with the chosen GID if it still has it, and otherwise with those of the same kind.
void keep_gids_like(const Choice& chosen, Port& port);

/// How to address `to` from the chosen port.
Result<ibv_ah_attr> route(const Choice& from, const PortAddress& to);

constexpr std::size_t bytes_in(std::uint8_t mtu) { return std::size_t{128} << mtu; }

}  // namespace sennit::detail::verbs
