#pragma once

// The two sides of a ping meet over a control endpoint at a fixed port. Through it they trade the addresses
// of ordinary endpoints, as a launcher does for a job, and those are what is tested.

#include <sennit/sennit.hpp>

#include "support/findings.hpp"
#include "support/text.hpp"

namespace cli {

/// Takes nothing. The reply is JSON: an Echo's card, with "version" and "boot".
inline constexpr sennit::HandlerId kGreet{0x7001};
/// Takes JSON: "address", the "ip" that is known to work, and "timeout" in ns. The listener sends one message
/// to that address, and replies with JSON: "reached", and the "obstacle" if it did not.
inline constexpr sennit::HandlerId kDialBack{0x7002};

/// It keeps out of SENNIT_PORTS, which the ordinary endpoints may need whole, and offers no address. Like a
/// launcher, it may use a network that SENNIT_INTERFACES keeps the job from.
inline sennit::EndpointOptions control_options() {
  return {.settings = {{"SENNIT_LINKS", "tcp"},
                       {"SENNIT_INTERFACES", "all"},
                       {"SENNIT_PORTS", "any"},
                       {"SENNIT_CONNECT_TIMEOUT", "inf"}}};
}

/// The same for all containers of one host.
inline std::string boot_id() { return first_line_of("/proc/sys/kernel/random/boot_id"); }

/// Serves one client. Throws a Failure if none comes.
void serve_ping(const std::string& port, sennit::Duration wait);
/// Returns whether the listener was reached at all.
bool ping(const std::string& listener, sennit::Duration timeout, Report& report);

}  // namespace cli
