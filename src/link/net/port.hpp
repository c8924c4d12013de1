#pragma once

#include "link/host.hpp"
#include "link/net/interfaces.hpp"

namespace sennit::detail::net {

/// The one TCP port at which an endpoint is dialled, whichever link the caller wants.
struct Port {
  std::vector<Fd> socket;  ///< One for each address at which it listens.
  std::vector<Interface> interfaces;
  std::vector<Interface> offered;  ///< Those at which it listens, best first.
  bool answers_inquiries = false;
};

/// Adds the port and the addresses to the endpoint's contact.
Result<Port> open_port(const Host& host);

}  // namespace sennit::detail::net
