#pragma once

#include "link/path.hpp"

namespace sennit::detail::nic {

/// The last resort, for a peer that no NIC turns out to reach: its datagrams go through the lifeline itself.
std::unique_ptr<Transport> open_lifeline_carrier();

}  // namespace sennit::detail::nic
