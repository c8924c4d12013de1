#include "link/tcp/port.hpp"

#include <fmt/format.h>

#include "link/tcp/socket.hpp"

namespace sennit::detail::tcp {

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
  const Result<std::array<Ip, 2>> offered = choose_offered(*interfaces, settings.interfaces);
  if (!offered) return offered.status();

  auto [port, last] = fixed.port != 0 ? std::array{fixed.port, fixed.port} : settings.ports;
  Fd socket = listen_at(ip, port, last);
  if (const int error = errno; !socket) {
    if (error != EADDRINUSE || last == 0 || fixed.port != 0)
      return system_failure(host.listen ? "listen at " + fixed.location() : "listen at a TCP port", error);
    return Status(
        Errc::no_resources,
        fmt::format("every port in SENNIT_PORTS={}-{} is in use; allow one for each endpoint on a host",
                    settings.ports[0], last));
  }

  Contact& self = host.self.contact;
  self.port = port;
  self.ips = !settings.advertised[0].empty() ? settings.advertised : *offered;
  if (!ip.empty()) {
    self.offers |= Contact::bound;
    self.ips = {ip, settings.advertised[0]};
  }
  return Port{std::move(socket), std::move(*interfaces), answers_inquiries};
}

}  // namespace sennit::detail::tcp
