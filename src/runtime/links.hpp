#pragma once

#include <memory>
#include <vector>

#include "base/random.hpp"
#include "link/host.hpp"
#include "link/link.hpp"

namespace sennit::detail {

/// Fills in `host.self` and opens the links that the settings allow, best first. One that fails is left
/// out with a warning, unless none is left, a setting is at fault, or its port was asked for.
Result<std::vector<std::unique_ptr<Link>>> open_links(const Host& host, Random& random);

}  // namespace sennit::detail
