#include "link/tcp/interfaces.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/in.h>

#include <algorithm>
#include <memory>
#include <set>
#include <tuple>

#include "base/fd.hpp"
#include "base/text.hpp"

namespace sennit::detail::tcp {
namespace {

bool same_subnet(const Interface& interface, const Ip& ip) {
  for (std::size_t i = 0; i < ip.octets.size(); ++i) {
    if (((interface.ip.octets[i] ^ ip.octets[i]) & interface.mask.octets[i]) != 0) return false;
  }
  return interface.ip.is_v4() == ip.is_v4();
}

/// Bridges for containers and virtual machines have the same address on every host.
bool is_local_bridge(std::string_view name) {
  return std::ranges::any_of(std::array{"docker", "virbr", "br-", "lxcbr", "cni", "podman"},
                             [name](const char* prefix) { return name.starts_with(prefix); });
}

}  // namespace

Result<std::vector<Interface>> list_interfaces() {
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) return system_failure("list the network interfaces");
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(first, freeifaddrs);
  std::vector<Interface> interfaces;
  for (const ifaddrs* each = first; each != nullptr; each = each->ifa_next) {
    if (each->ifa_addr == nullptr || each->ifa_netmask == nullptr || (each->ifa_flags & IFF_UP) == 0)
      continue;
    if (each->ifa_addr->sa_family != AF_INET && each->ifa_addr->sa_family != AF_INET6) continue;
    interfaces.push_back({each->ifa_name, if_nametoindex(each->ifa_name), Ip::of(*each->ifa_addr),
                          Ip::of(*each->ifa_netmask), (each->ifa_flags & IFF_LOOPBACK) != 0,
                          (each->ifa_flags & IFF_RUNNING) != 0});
  }
  return interfaces;
}

Result<std::array<Ip, 2>> choose_offered(const std::vector<Interface>& interfaces,
                                         const std::vector<std::string>& wanted) {
  const auto preference = [&](const Interface& interface) {
    return std::ranges::find(wanted, squeeze(interface.name), squeeze) - wanted.begin();
  };
  std::vector<Interface> usable;
  std::ranges::copy_if(interfaces, std::back_inserter(usable), [&](const Interface& interface) {
    return wanted.empty() ? !interface.loopback : preference(interface) < std::ssize(wanted);
  });
  if (usable.empty() && !wanted.empty()) {
    std::set<std::string_view> names;
    for (const Interface& interface : interfaces) names.insert(interface.name);
    return Status(
        Errc::invalid_argument,
        fmt::format(
            "SENNIT_INTERFACES names {:?}, but the interfaces that are up and have an address are: {}",
            fmt::join(wanted, ", "), fmt::join(names, ", ")));
  }
  std::ranges::stable_sort(usable, {}, [&](const Interface& each) {
    return std::tuple(preference(each), !each.running, is_local_bridge(each.name), each.ip.is_link_local_v6(),
                      !each.ip.is_v4());
  });
  std::array<Ip, 2> offered{};
  for (const Interface& each : usable) {
    if (offered[0].empty()) {
      offered[0] = each.ip;
    } else if (!each.ip.is_link_local_v6()) {
      offered[1] = each.ip;
      break;
    } else if (offered[0].is_link_local_v6() && offered[1].empty()) {
      offered[1] = each.ip;  // A last resort: the dialler must guess the interface.
    }
  }
  return offered;
}

std::vector<Candidate> choose_candidates(const std::vector<Interface>& interfaces, const Contact& peer,
                                         bool same_place) {
  std::vector<Candidate> candidates;
  const bool as_given =
      (peer.offers & Contact::dial_as_given) != 0 || (same_place && (peer.offers & Contact::bound) != 0);
  if (as_given ? peer.ips[0].empty() : same_place)
    candidates.push_back({.ip = Ip::loopback_v4(), .on_link = true});
  for (const Ip& ip : peer.ips) {
    // An address that this host has too leads here.
    if (ip.empty() ||
        (!as_given && (ip.is_loopback() || std::ranges::count(interfaces, ip, &Interface::ip) > 0)))
      continue;
    if (!ip.is_link_local_v6()) {
      const bool on_link =
          std::ranges::any_of(interfaces, [&](const Interface& mine) { return same_subnet(mine, ip); });
      candidates.push_back({.ip = ip, .on_link = on_link});
      continue;
    }
    for (const Interface& mine : interfaces) {
      if (mine.ip.is_link_local_v6()) candidates.push_back({.ip = ip, .scope = mine.index});
    }
  }
  std::ranges::stable_sort(candidates, std::greater(), &Candidate::on_link);
  return candidates;
}

}  // namespace sennit::detail::tcp
