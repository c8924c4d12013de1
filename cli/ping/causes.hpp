#pragma once

// Why a bare connection failed, and what to do about it.

#include "findings.hpp"

namespace cli {

/// For the listener's fixed port.
Trouble explain_fixed_port(const std::string& place, int error);

/// For the ordinary endpoint at `place`, on the host that `whose` names. That host is known to be reachable
/// at `working_ip`.
Trouble explain_job_port(const std::string& place, int error, const std::string& working_ip,
                         std::string_view whose);

}  // namespace cli
