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

Trouble explain_job_port(const std::string& place, int error, const std::string& working_ip,
                         std::string_view whose) {
  if (const std::string offered = offered_ip(place); offered != working_ip) {
    return {
        fmt::format("{} offers peers {}, which does not lead there, although {} does", whose,
                    offered.empty() ? "no address" : offered, working_ip),
        fmt::format("on {}, set SENNIT_INTERFACES to the interface that has {}, or set SENNIT_ADVERTISE={}",
                    whose, working_ip, working_ip)};
  }
  return {fmt::format("{} can be reached, but a firewall blocks the port of its endpoint, {} ({})", whose,
                      place, std::strerror(error)),
          fmt::format("on {}, open a range of TCP ports with one for each process, and name it there, as in "
                      "SENNIT_PORTS=50000-50099",
                      whose)};
}

}  // namespace cli
