#include "link/verbs/ports.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>

#include "base/text.hpp"

namespace sennit::detail::verbs {
namespace {

bool is_ethernet(std::uint8_t link_layer) { return link_layer == IBV_LINK_LAYER_ETHERNET; }

Ip ip_of(const ibv_gid& gid) { return std::bit_cast<Ip>(gid); }

/// Both attributes have one bit set. These are the lanes, and the Gb/s of each, for the bits in turn.
int gigabits(const ibv_port_attr& port) {
  constexpr std::array lanes{1, 4, 8, 12, 2, 0, 0, 0, 0};
  constexpr std::array speeds{2, 5, 10, 10, 14, 25, 50, 100, 200};
  return lanes[static_cast<std::size_t>(std::countr_zero(port.active_width))] *
         speeds[static_cast<std::size_t>(std::countr_zero(port.active_speed))];
}

/// The lower the better.
auto rank(const ibv_gid_entry& entry) {
  const bool v2 = entry.gid_type == IBV_GID_TYPE_ROCE_V2;
  const Ip ip = ip_of(entry.gid);
  return std::tuple(!v2, v2 && !ip.is_v4(), v2 && ip.is_link_local_v6(), entry.gid_index);
}

std::string describe(const Port& port, const ibv_gid_entry& entry) {
  if (!is_ethernet(port.attributes.link_layer)) return fmt::format("InfiniBand LID {}", port.attributes.lid);
  return fmt::format("RoCE v{} {}", entry.gid_type == IBV_GID_TYPE_ROCE_V2 ? 2 : 1,
                     ip_of(entry.gid).to_string());
}

constexpr std::uint16_t full_member = 0x8000;

constexpr int partition_of(std::uint16_t key) { return key & ~full_member; }

Result<std::uint16_t> choose_partition(const Port& port, std::optional<std::uint16_t> wanted) {
  const auto unfit = [&](std::uint16_t key) {
    return partition_of(key) == 0 || (wanted && partition_of(key) != partition_of(*wanted));
  };
  const auto best = std::ranges::min_element(port.partitions, {}, [&](std::uint16_t key) {
    return std::pair(unfit(key), (key & full_member) == 0);
  });
  if (best != port.partitions.end() && !unfit(*best))
    return static_cast<std::uint16_t>(best - port.partitions.begin());
  if (!wanted) return Status(Errc::no_resources, port.name() + " is in no partition");
  std::vector<std::uint16_t> keys = port.partitions;
  std::erase_if(keys, [](std::uint16_t key) { return partition_of(key) == 0; });
  return Status(Errc::invalid_argument,
                fmt::format("SENNIT_RDMA_PKEY is {:#x}, but the keys of {} are: {:#x}", *wanted, port.name(),
                            fmt::join(keys, ", ")));
}

bool is_named(const Port& port, const Settings& settings) {
  return settings.rdma_devices.empty() || std::ranges::any_of(settings.rdma_devices, [&](const auto& named) {
           return named.first == squeeze(port.device) && (named.second == 0 || named.second == port.number);
         });
}

Result<Choice> choose_on(const Port& port, const Settings& settings) {
  const auto gid = settings.rdma_gid
                       ? std::ranges::find(port.gids, *settings.rdma_gid, &ibv_gid_entry::gid_index)
                       : std::ranges::min_element(port.gids, {}, rank);
  if (gid == port.gids.end()) {
    std::vector<std::string> gids;
    for (const ibv_gid_entry& each : port.gids)
      gids.push_back(fmt::format("{} ({})", each.gid_index, describe(port, each)));
    return Status(Errc::invalid_argument,
                  fmt::format("SENNIT_RDMA_GID is {}, but the GIDs of {} are: {}", *settings.rdma_gid,
                              port.name(), fmt::join(gids, ", ")));
  }
  auto mtu = static_cast<std::uint8_t>(port.attributes.active_mtu);
  while (settings.rdma_mtu != 0 && bytes_in(mtu) > settings.rdma_mtu) --mtu;
  const bool global = (port.attributes.flags & IBV_QPF_GRH_REQUIRED) != 0;
  const Result<std::uint16_t> partition = choose_partition(port, settings.rdma_pkey);
  if (!partition) return partition.status();
  const std::uint16_t key = port.partitions[*partition];
  return Choice{port.device,
                port.number,
                static_cast<std::uint8_t>(gid->gid_index),
                gid->gid_type,
                *partition,
                settings.rdma_service_level,
                settings.rdma_traffic_class,
                port.attributes.max_msg_sz,
                {gid->gid, port.attributes.lid, port.attributes.link_layer, mtu, global, 0, key},
                fmt::format("{}, {}, MTU {}{}", port.name(), describe(port, *gid), bytes_in(mtu),
                            key != 0xffff ? fmt::format(", partition key {:#x}", key) : ""),
                gigabits(port.attributes),
                port.distance,
                std::get<2>(rank(*gid))};
}

}  // namespace

bool share_subnet(const PortAddress& one, const PortAddress& other) {
  const std::size_t prefix = ip_of(one.gid).is_v4() ? 15 : 8;
  return std::ranges::equal(std::span(one.gid.raw).first(prefix), std::span(other.gid.raw).first(prefix));
}

Proposer Proposer::of(const Choice& port, bool second) {
  Proposer it{port.address, {}, second};
  port.name().copy(it.name.data(), it.name.size());
  return it;
}

Result<std::vector<Choice>> choose_ports(const std::vector<Port>& ports, const Settings& settings) {
  std::vector<Choice> choices;
  std::vector<std::string> active;
  Status refusal;
  for (const Port& port : ports) {
    if (port.attributes.state != IBV_PORT_ACTIVE || port.gids.empty()) continue;
    active.push_back(port.name());
    if (!is_named(port, settings)) continue;
    Result<Choice> choice = choose_on(port, settings);
    choice ? choices.push_back(std::move(*choice)) : void(refusal = choice.status());
  }
  if (active.empty()) return Status(Errc::not_found, "this host has no active InfiniBand or RoCE port");
  if (choices.empty() && !refusal) return refusal;
  if (choices.empty()) {
    return Status(Errc::invalid_argument,
                  fmt::format("SENNIT_RDMA_DEVICE names none of the active ports, which are: {}",
                              fmt::join(active, ", ")));
  }
  std::ranges::sort(choices, {},
                    [](const Choice& each) { return std::tuple(each.grade(), each.distance, each.name()); });
  choices.resize(std::min(choices.size(), max_ports));
  return choices;
}

std::vector<std::size_t> match_ports(std::span<const Choice> own, const Proposer& theirs) {
  std::vector<std::size_t> places;
  for (std::size_t place = 0; place < own.size(); ++place) {
    if (route(own[place], theirs.address)) places.push_back(place);
  }
  std::ranges::stable_sort(places, {}, [&](std::size_t place) {
    return std::pair(!share_subnet(own[place].address, theirs.address), own[place].grade());
  });
  if (places.size() > 1) {
    std::stable_partition(places.begin() + 1, places.end(), [&](std::size_t place) {
      return Proposer::of(own[place], false).name == theirs.name;
    });
  }
  return places;
}

void keep_gids_like(const Choice& chosen, Port& port) {
  const Ip own = ip_of(chosen.address.gid);
  std::erase_if(port.gids, [&](const ibv_gid_entry& each) {
    const Ip ip = ip_of(each.gid);
    return each.gid_type != chosen.gid_type || ip.is_v4() != own.is_v4() ||
           ip.is_link_local_v6() != own.is_link_local_v6();
  });
  const auto differs = [&](const ibv_gid_entry& each) { return ip_of(each.gid) != own; };
  if (!std::ranges::all_of(port.gids, differs)) std::erase_if(port.gids, differs);
}

Result<ibv_ah_attr> route(const Choice& from, const PortAddress& to) {
  const PortAddress& own = from.address;
  if (to.mtu < IBV_MTU_256 || to.mtu > IBV_MTU_4096) return Errc::protocol_error;
  if (is_ethernet(own.link_layer) != is_ethernet(to.link_layer))
    return Status(Errc::peer_unreachable,
                  "one side has InfiniBand and the other RoCE (see SENNIT_RDMA_DEVICE)");
  if (is_ethernet(own.link_layer) && ip_of(own.gid).is_v4() != ip_of(to.gid).is_v4())
    return Status(Errc::peer_unreachable,
                  "one side's GID is IPv4 and the other's is not (see SENNIT_RDMA_GID)");
  if (partition_of(own.partition) != partition_of(to.partition) ||
      ((own.partition | to.partition) & full_member) == 0) {
    return Status(
        Errc::peer_unreachable,
        fmt::format("the partition keys {:#x} and {:#x} cannot reach each other (see SENNIT_RDMA_PKEY)",
                    own.partition, to.partition));
  }
  ibv_ah_attr path{};
  path.sl = from.service_level;
  path.dlid = to.lid;
  path.port_num = from.port;
  if (is_ethernet(own.link_layer) || own.global != 0 || to.global != 0 ||
      own.gid.global.subnet_prefix != to.gid.global.subnet_prefix) {
    path.is_global = 1;
    path.grh.dgid = to.gid;
    path.grh.sgid_index = from.gid_index;
    path.grh.traffic_class = from.traffic_class;
    path.grh.hop_limit = 64;
  }
  return path;
}

}  // namespace sennit::detail::verbs
