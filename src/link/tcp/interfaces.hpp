#pragma once

// Which of this host's addresses to offer, and which of a peer's to try. Host names are never used.

#include <string>
#include <vector>

#include "base/contact.hpp"

namespace sennit::detail::tcp {

/// One address of a network interface that is up.
struct Interface {
  std::string name;
  unsigned index = 0;
  Ip ip;
  Ip mask;
  bool loopback = false;
  bool running = true;
};

Result<std::vector<Interface>> list_interfaces();

/// The two addresses most likely to work from another host. `wanted` is SENNIT_INTERFACES.
Result<std::array<Ip, 2>> choose_offered(const std::vector<Interface>& interfaces,
                                         const std::vector<std::string>& wanted);

struct Candidate {
  Ip ip;
  unsigned scope = 0;    ///< This host's interface, for a link-local address.
  bool on_link = false;  ///< Loopback, or in a subnet of this host's.
};

inline constexpr std::string_view no_candidate =
    "it offers no address that leads away from here (see its interfaces and SENNIT_INTERFACES)";

/// The ways to dial a peer, best first.
std::vector<Candidate> choose_candidates(const std::vector<Interface>& interfaces, const Contact& peer,
                                         bool same_place);

}  // namespace sennit::detail::tcp
