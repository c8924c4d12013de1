#pragma once

// Which of this host's addresses to advertise, and which of a peer's to try.

#include <string>
#include <vector>

#include "base/address/contact.hpp"
#include "base/settings/interface_filter.hpp"

namespace sennit::detail::net {

/// One address of a network interface that is up.
struct Interface {
  std::string name;
  unsigned scope = 0;  ///< The interface's index, for a link-local address.
  Ip ip;
  Ip mask;
  bool loopback = false;
  bool running = true;
};

Result<std::vector<Interface>> list_interfaces();

/// The addresses that SENNIT_INTERFACES leaves, with those most likely to work from another host first.
Result<std::vector<Interface>> choose_interfaces(const std::vector<Interface>& interfaces,
                                                 const InterfaceFilter& filter);
/// A sentence for each word of SENNIT_INTERFACES that matches nothing here and looks like a mistake.
std::vector<std::string> unmatched_interfaces(const std::vector<Interface>& interfaces,
                                              const InterfaceFilter& filter);
/// Those of the chosen that other hosts are told to dial first.
Ips choose_advertised(const std::vector<Interface>& chosen);

/// The addresses that a peer may open further rails to.
using Routes = std::array<Ip, 15>;
/// One for each of the chosen interfaces but that which has `reached`, the address that the peer has dialled.
Routes choose_routes(const std::vector<Interface>& chosen, const Ip& reached);

struct Candidate {
  Ip ip;
  unsigned scope = 0;     ///< This host's interface, for a link-local address.
  bool on_link = false;   ///< Loopback, or in a subnet of this host's.
  bool doubtful = false;  ///< It leads to this host, and the peer may be on a clone of it.
  bool shared = false;    ///< It was named with a port, and may stand in front of several replicas.
};

inline constexpr std::string_view no_candidate =
    "it offers no address that leads away from here (see its interfaces and SENNIT_INTERFACES)";

/// The ways for `self` to dial a peer, best first.
std::vector<Candidate> choose_candidates(const std::vector<Interface>& interfaces, const Contact& self,
                                         const Contact& peer);

}  // namespace sennit::detail::net
