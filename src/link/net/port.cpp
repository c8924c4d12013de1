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

/// The IP addresses that SENNIT_ADVERTISE names, after `bound` if that is not empty.
Result<Ips> look_up_advertised(const Host& host, const Ip& bound) {
  std::vector<Ip> ips{bound};
  for (const std::string& word : host.settings.advertised) {
    const std::optional<Ip> literal = Ip::parse(word);
    Ips its{literal.value_or(Ip{})};
    if (!literal) {
      const Result<Address> found = Address::resolve(word + ":1");
      if (!found)
        return Status(found.status() == Errc::not_found ? Errc::invalid_argument : found.status().code(),
                      fmt::format("SENNIT_ADVERTISE: {}", found.status().message()));
      its = Contact::of(*found).ips;
      if (its[0].is_loopback() && word != "localhost")
        return Status(
            Errc::invalid_argument,
            fmt::format("SENNIT_ADVERTISE names {}, which is {} here and so of no use to other hosts; give "
                        "its IP address instead",
                        word, its[0].to_string()));
    }
    std::ranges::copy_if(its, std::back_inserter(ips),
                         [&](const Ip& ip) { return std::ranges::count(ips, ip) == 0; });
    if (std::ranges::count(fit_in_address(ips), its[0]) == 0)
      host.log.warn(
          "SENNIT_ADVERTISE names {}, for which an address has no room: it holds five IPv4 addresses, or one "
          "of each family",
          word);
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
  const Result<Ips> named = look_up_advertised(host, ip);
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
    self.ips = *named;
  }
  return Port{std::move(sockets), std::move(*interfaces), ip.empty() ? *chosen : std::vector<Interface>(),
              answers_inquiries};
}

}  // namespace sennit::detail::net
