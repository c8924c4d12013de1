#pragma once

// Why a bare connection failed, and what to do about it.

#include <sennit/operation.hpp>

#include "support/findings.hpp"

namespace cli {

/// For the listener's fixed port.
Trouble explain_fixed_port(const std::string& place, int error);

enum class Obstacle : std::uint8_t { none, address, firewall };

/// What keeps a bare connection from the ordinary endpoint at `location`, whose host is known to be reachable
/// at `working_ip`.
Obstacle find_obstacle(const std::string& location, const std::string& working_ip, sennit::Duration timeout);
/// For a host that its peer knows as `outer_ip`, which is not its own.
Trouble explain_nat(const std::string& outer_ip, std::string_view whose);
/// `whose` names that host.
Trouble explain_obstacle(Obstacle obstacle, const std::string& location, const std::string& working_ip,
                         std::string_view whose);

}  // namespace cli
