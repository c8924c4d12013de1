#pragma once

#include <memory>

#include "link/link.hpp"

namespace sennit::detail {

/// Carries an endpoint's messages to itself.
std::unique_ptr<Link> open_self_link(const Contact& self);

}  // namespace sennit::detail
