#include "link/net/interfaces.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/in.h>

#include <algorithm>
#include <memory>
#include <set>
#include <tuple>

#include "base/os/fd.hpp"
#include "base/settings/spelling.hpp"

namespace sennit::detail::net {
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

std::vector<std::string_view> names_of(const std::vector<Interface>& interfaces) {
  std::set<std::string_view> names;
  for (const Interface& interface : interfaces) names.insert(interface.name);
  return {names.begin(), names.end()};
}

void add_candidates(const std::vector<Interface>& interfaces, const Ip& ip,
                    std::vector<Candidate>& candidates) {
  if (!ip.is_link_local_v6()) {
    const bool on_link =
        std::ranges::any_of(interfaces, [&](const Interface& mine) { return same_subnet(mine, ip); });
    candidates.push_back({.ip = ip, .on_link = on_link});
    return;
  }
  for (const Interface& mine : interfaces) {
    if (mine.ip.is_link_local_v6()) candidates.push_back({.ip = ip, .scope = mine.scope});
  }
}

/// Where the peer listens if it is on this host. Nothing if that is an address that this host lacks.
std::optional<Candidate> local_candidate(const std::vector<Interface>& interfaces, const Contact& peer) {
  if ((peer.links & Contact::bound) == 0) return Candidate{.ip = Ip::loopback_v4(), .on_link = true};
  const auto mine = std::ranges::find(interfaces, peer.ips[0], &Interface::ip);
  if (mine == interfaces.end() && !peer.ips[0].is_loopback()) return std::nullopt;
  return Candidate{.ip = peer.ips[0], .scope = mine != interfaces.end() ? mine->scope : 0, .on_link = true};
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
    const unsigned scope = each->ifa_addr->sa_family == AF_INET6
                               ? reinterpret_cast<const sockaddr_in6*>(each->ifa_addr)->sin6_scope_id
                               : 0;
    interfaces.push_back({each->ifa_name, scope, Ip::of(*each->ifa_addr), Ip::of(*each->ifa_netmask),
                          (each->ifa_flags & IFF_LOOPBACK) != 0, (each->ifa_flags & IFF_RUNNING) != 0});
  }
  return interfaces;
}

Result<std::vector<Interface>> choose_interfaces(const std::vector<Interface>& interfaces,
                                                 const InterfaceFilter& filter) {
  std::vector<Interface> chosen;
  std::ranges::copy_if(interfaces, std::back_inserter(chosen), [&](const Interface& each) {
    return filter.takes_all() ? !each.loopback : filter.rank(each.name, each.ip).has_value();
  });
  if (chosen.empty() && !filter.takes_all()) {
    std::vector<std::string> words;
    for (const auto& pattern : filter.wanted) words.push_back(pattern.text);
    for (const auto& pattern : filter.excluded) words.push_back('^' + pattern.text);
    return Status(
        Errc::invalid_argument,
        fmt::format(
            "SENNIT_INTERFACES names {:?}, but the interfaces that are up and have an address are: {}",
            fmt::join(words, ", "), fmt::join(names_of(interfaces), ", ")));
  }
  std::ranges::stable_sort(chosen, {}, [&](const Interface& each) {
    return std::tuple(filter.rank(each.name, each.ip), each.loopback, !each.running,
                      is_local_bridge(each.name), each.ip.is_link_local_v6(), !each.ip.is_v4());
  });
  return chosen;
}

std::vector<std::string> unmatched_interfaces(const std::vector<Interface>& interfaces,
                                              const InterfaceFilter& filter) {
  const std::vector<std::string_view> names = names_of(interfaces);
  std::vector<std::string> remarks;
  for (const auto& [caret, patterns] : {std::pair("", &filter.wanted), std::pair("^", &filter.excluded)}) {
    for (const InterfaceFilter::Pattern& pattern : *patterns) {
      if (std::ranges::any_of(interfaces,
                              [&](const Interface& each) { return pattern.matches(each.name, each.ip); }))
        continue;
      const std::string_view meant = nearest(pattern.text, names);
      // One list serves many hosts, so excluding an absent interface is no mistake.
      if (meant.empty() && patterns == &filter.excluded) continue;
      remarks.push_back(fmt::format(
          "SENNIT_INTERFACES names {:?}, which matches no interface that is up and has an address; {}",
          caret + pattern.text,
          meant.empty() ? fmt::format("there are {}", fmt::join(names, ", "))
                        : fmt::format("did you mean {}?", meant)));
    }
  }
  return remarks;
}

Ips choose_advertised(const std::vector<Interface>& chosen) {
  std::vector<Ip> wanted;
  for (const Interface& each : chosen) {
    // A link-local address is a last resort: the dialler must guess the interface.
    if (wanted.empty() || (!each.ip.is_link_local_v6() && !each.loopback)) wanted.push_back(each.ip);
  }
  return fit_in_address(wanted);
}

Routes choose_routes(const std::vector<Interface>& chosen, const Ip& reached) {
  Routes routes{};
  const auto first = std::ranges::find(chosen, reached, &Interface::ip);
  if (first == chosen.end()) return routes;
  // An alias such as eth0:1 is the same interface.
  const auto device = [](const Interface& it) {
    return std::string_view(it.name).substr(0, it.name.find(':'));
  };
  std::set<std::string_view> taken{device(*first)};
  std::size_t count = 0;
  for (const Interface& each : chosen) {
    if (count < routes.size() && !each.loopback && !each.ip.is_link_local_v6() &&
        !is_local_bridge(each.name) && taken.insert(device(each)).second)
      routes[count++] = each.ip;
  }
  return routes;
}

std::vector<Candidate> choose_candidates(const std::vector<Interface>& interfaces, const Contact& self,
                                         const Contact& peer) {
  const bool as_given = (peer.links & Contact::dial_as_given) != 0;
  const bool same_place = !as_given && peer.place == self.place;
  // An address that this host has too leads here, and so does one that both advertise from one place.
  const auto leads_here = [&](const Ip& ip) {
    return ip.is_loopback() || std::ranges::count(interfaces, ip, &Interface::ip) > 0 ||
           (same_place && std::ranges::count(self.ips, ip) > 0);
  };
  std::vector<Candidate> candidates;
  if (as_given && peer.ips[0].empty()) candidates.push_back({.ip = Ip::loopback_v4(), .on_link = true});
  for (const Ip& ip : peer.ips) {
    if (!ip.empty() && (as_given || !leads_here(ip))) add_candidates(interfaces, ip, candidates);
  }
  std::ranges::stable_sort(candidates, std::greater(), &Candidate::on_link);
  for (Candidate& each : candidates) each.shared = as_given;

  // Hosts that are cloned from a running one have one place, and only their addresses tell them apart. If the
  // port is this endpoint's own, the peer cannot be at it here.
  if (std::optional<Candidate> here = same_place ? local_candidate(interfaces, peer) : std::nullopt) {
    here->doubtful = !candidates.empty();
    if (!here->doubtful || peer.port != self.port)
      candidates.insert(leads_here(peer.ips[0]) ? candidates.begin() : candidates.end(), *here);
  }
  return candidates;
}

}  // namespace sennit::detail::net
