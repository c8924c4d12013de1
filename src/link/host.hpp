#pragma once

#include "base/contact.hpp"
#include "base/log.hpp"
#include "base/reactor.hpp"
#include "base/settings.hpp"

namespace sennit::detail {

/// What an endpoint lends to its links. It outlives them.
struct Host {
  const Settings& settings;
  Log& log;
  Reactor& reactor;
  Contact& self;  ///< Each link adds its own part as it opens.
};

}  // namespace sennit::detail
