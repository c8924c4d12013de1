#pragma once

#include "link/host.hpp"
#include "link/path.hpp"

namespace sennit::detail::ofi {

/// One reliable-datagram endpoint of the provider for all peers, under DatagramPath. That puts
/// packets in order and acknowledges them, so nothing is assumed of the provider's ordering or completions.
Result<std::unique_ptr<Transport>> open_ofi(const Host& host, const std::string& provider);

}  // namespace sennit::detail::ofi
