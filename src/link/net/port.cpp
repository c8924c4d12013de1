#include "link/net/port.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "link/net/socket.hpp"

namespace sennit::detail::net {
namespace {

/// Where SENNIT_INTERFACES has an endpoint listen.
std::vector<Candidate> choose_places(const Host& host, const std::vector<Interface>& chosen,
                                     const Ips& advertised) {
  // Each takes a descriptor, so it is done without unless somebody may dial it: by a name, or through NAT.
  const bool behind_nat = !host.settings.advertised.empty();
  const Routes routes = choose_routes(chosen, advertised[0]);
  std::vector<Candidate> places;
  const auto add = [&](const Ip& ip, unsigned scope) {
    if (std::ranges::none_of(places,
                             [&](const Candidate& each) { return each.ip == ip && each.scope == scope; }))
      places.push_back({.ip = ip, .scope = scope, .on_link = true});
  };
  for (const Interface& each : chosen) {
    if (std::ranges::count(advertised, each.ip) + std::ranges::count(routes, each.ip) > 0 ||
        ((host.listen || behind_nat) && !each.ip.is_link_local_v6()))
      add(each.ip, each.scope);
  }
  // Its address then shows the peers on this host no other way to it.
  if (behind_nat) add(Ip::loopback_v4(), 0);
  return places;
}

/// The IP addresses that SENNIT_ADVERTISE names.
Result<Ips> look_up_advertised(const Host& host) {
  std::vector<Ip> ips;
  for (const std::string& word : host.settings.advertised) {
    if (const std::optional<Ip> ip = Ip::parse(word)) {
      ips.push_back(*ip);
      if (std::ranges::count(fit_in_address(ips), *ip) == 0)
        host.log.warn(
            "SENNIT_ADVERTISE names {}, for which an address has no room: it holds five IPv4 "
            "addresses, or one of each family",
            word);
      continue;
    }
    const Result<Address> found = Address::resolve(word + ":1");
    if (!found)
      return Status(found.status() == Errc::not_found ? Errc::invalid_argument : found.status().code(),
                    fmt::format("SENNIT_ADVERTISE: {}", found.status().message()));
    std::ranges::copy(Contact::of(*found).ips, std::back_inserter(ips));
  }
  return fit_in_address(ips);
}

}  // namespace

Result<Port> open_port(const Host& host) {
  const Settings& settings = host.settings;
  const Contact fixed = host.listen.value_or(Contact{});
  const Ip& ip = fixed.ips[0];
  const bool answers_inquiries =
      host.listen && (ip.is_loopback() || !settings.key.empty() || settings.listen_without_key);
  if (fixed.port != 0 && !answers_inquiries) {
    return Status(Errc::invalid_argument,
                  fmt::format("anyone who can reach {} could use this endpoint; set SENNIT_KEY on it and its "
                              "clients, or listen at 127.0.0.1, or set SENNIT_LISTEN_WITHOUT_KEY=on",
                              fixed.location()));
  }
  Result<std::vector<Interface>> interfaces = list_interfaces();
  if (!interfaces) return interfaces.status();
  const Result<std::vector<Interface>> chosen = choose_interfaces(*interfaces, settings.interfaces);
  if (!chosen) return chosen.status();
  for (const std::string& remark : unmatched_interfaces(*interfaces, settings.interfaces))
    host.log.warn("{}", remark);
  const Result<Ips> named = look_up_advertised(host);
  if (!named) return named.status();
  const Ips advertised = choose_advertised(*chosen);
  const bool limited = ip.empty() && !settings.interfaces.takes_all();
  const std::vector<Candidate> places =
      limited ? choose_places(host, *chosen, advertised) : std::vector{Candidate{.ip = ip}};

  auto [port, last] = fixed.port != 0 ? std::array{fixed.port, fixed.port} : settings.ports;
  std::vector<Fd> sockets = listen_at(places, port, last);
  if (const int error = errno; sockets.empty()) {
    if (error != EADDRINUSE || last == 0 || fixed.port != 0)
      return system_failure(host.listen ? "listen at " + fixed.location() : "listen at a TCP port", error);
    return Status(
        Errc::no_resources,
        fmt::format("every port in SENNIT_PORTS={}-{} is in use; allow one for each endpoint on a host",
                    settings.ports[0], last));
  }

  Contact& self = host.self.contact;
  self.port = port;
  self.ips = !settings.advertised.empty() ? *named : advertised;
  if (limited && settings.advertised.empty()) self.links |= Contact::bound;
  if (!ip.empty()) {
    self.links |= Contact::bound;
    self.ips = fit_in_address(std::array{ip, (*named)[0]});
  }
  return Port{std::move(sockets), std::move(*interfaces), ip.empty() ? *chosen : std::vector<Interface>(),
              answers_inquiries};
}

}  // namespace sennit::detail::net
