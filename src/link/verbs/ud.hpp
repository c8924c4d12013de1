#pragma once

#include "link/verbs/port_set.hpp"

namespace sennit::detail::verbs {

/// One UD queue pair for all peers, under DatagramPath.
Result<std::unique_ptr<PortQueues>> open_ud(std::shared_ptr<Device> device, PortSet& set);

}  // namespace sennit::detail::verbs
