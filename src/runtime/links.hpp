#pragma once

#include <memory>
#include <vector>

#include "base/random.hpp"
#include "link/host.hpp"
#include "link/link.hpp"
#include "sennit/snapshot.hpp"

namespace sennit::detail {

struct OpenLinks {
  std::vector<std::unique_ptr<Link>> links;
  std::vector<LinkState> states;  ///< Of every kind of link, open or not.
};

/// Fills in `host.self` and opens the links that the settings allow, best first. One that fails is left
/// out with a warning, unless none is left, a setting is at fault, or its port was asked for.
Result<OpenLinks> open_links(const Host& host, Random& random);

}  // namespace sennit::detail
