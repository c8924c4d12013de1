#pragma once

#include "base/log.hpp"
#include "link/path.hpp"
#include "link/verbs/device.hpp"

namespace sennit::detail::verbs {

/// One UD queue pair for all peers, under DatagramPath.
Result<std::unique_ptr<Transport>> open_ud(std::shared_ptr<Device> device, Log& log);

}  // namespace sennit::detail::verbs
