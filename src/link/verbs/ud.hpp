#pragma once

#include "link/host.hpp"
#include "link/path.hpp"
#include "link/verbs/device.hpp"

namespace sennit::detail::verbs {

/// One UD queue pair for all peers, under DatagramPath.
Result<std::unique_ptr<Transport>> open_ud(std::shared_ptr<Device> device, const Host& host);

}  // namespace sennit::detail::verbs
