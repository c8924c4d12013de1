#include "ping/causes.hpp"

#include <fmt/format.h>

#include <cstring>

#include "ping/knock.hpp"

namespace cli {

Trouble explain_fixed_port(const std::string& place, int error) {
  const std::string port = port_of(place);
  const std::string open_it = fmt::format("let TCP port {} through the firewall", port);
  switch (error) {
    case ECONNREFUSED:
      return {fmt::format("{} refuses connections: nothing listens there, or a firewall rejects them", place),
              fmt::format("start `sennit ping --listen :{}` on that host. If it runs already, {}", port,
                          open_it)};
    case ETIMEDOUT:
      return {fmt::format("{} does not answer: a firewall drops the packets, or the host is down", place),
              open_it};
    case ENETUNREACH:
      return {
          fmt::format("this host has no route to {}", host_of(place)),
          "name the listener by an address on a network that both hosts are on, or add a route (`ip route`)"};
    case EHOSTUNREACH:
      return {fmt::format("no host answers to {}, or its firewall rejects the connection", host_of(place)),
              fmt::format("check the address and that the host is up. If so, {}", open_it)};
    case EINVAL:
      return {fmt::format("{} is link-local, and so needs an interface", host_of(place)),
              fmt::format("write it as [{}%INTERFACE]:{}", host_of(place), port)};
    default:
      return {fmt::format("cannot connect to {}: {}", place, std::strerror(error)),
              "run `sennit doctor` on this host"};
  }
}

Obstacle find_obstacle(const std::string& location, const std::string& working_ip, sennit::Duration timeout) {
  if (!has_port(location)) return Obstacle::none;
  const std::string offered = offered_ip(location);
  // A link-local address lacks its interface here, and Sennit tries each.
  const bool dialable =
      !offered.empty() && !offered.starts_with("127.") && offered != "::1" && !offered.starts_with("fe80:");
  const int at_offered = dialable ? knock(location, timeout).error : EHOSTUNREACH;
  if (at_offered == 0) return Obstacle::none;
  if (dialable && offered == working_ip) return Obstacle::firewall;
  // This tells a closed port from a dead address. A refusal here alone comes from no firewall, but from an
  // endpoint that SENNIT_INTERFACES keeps from listening at this address.
  const int at_working = knock(fmt::format("[{}]:{}", working_ip, port_of(location)), timeout).error;
  if (at_working != 0 && (at_working != ECONNREFUSED || at_offered == ECONNREFUSED))
    return Obstacle::firewall;
  return offered == working_ip ? Obstacle::none : Obstacle::address;
}

Trouble explain_nat(const std::string& outer_ip, std::string_view whose) {
  return {
      fmt::format("{} is behind NAT, as {}, and its endpoints cannot be dialled from outside", whose,
                  outer_ip),
      fmt::format("forward a range of TCP ports to it with two for each rank, and set SENNIT_PORTS to that "
                  "range and SENNIT_ADVERTISE={} there. A client that always speaks first needs none of that",
                  outer_ip)};
}

Trouble explain_obstacle(Obstacle obstacle, const std::string& location, const std::string& working_ip,
                         std::string_view whose) {
  if (obstacle == Obstacle::address) {
    const std::string offered = offered_ip(location);
    return {
        fmt::format("{} offers peers {}, which does not lead there, although {} does", whose,
                    offered.empty() ? "no address" : offered, working_ip),
        fmt::format("on {}, set SENNIT_INTERFACES to the interface that has {}, or set SENNIT_ADVERTISE={}",
                    whose, working_ip, working_ip)};
  }
  return {
      fmt::format("{} can be reached, but a firewall blocks the port of its endpoint, {}", whose, location),
      fmt::format("on {}, open a range of TCP ports with two for each rank, and name it there, as in "
                  "SENNIT_PORTS=50000-50199",
                  whose)};
}

}  // namespace cli
