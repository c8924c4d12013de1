#pragma once

#include <optional>

#include "base/log.hpp"
#include "base/os/reactor.hpp"
#include "base/settings/settings.hpp"
#include "link/hello.hpp"

namespace sennit::detail {

/// What an endpoint gives its links. It outlives them.
struct Host {
  const Settings& settings;
  Log& log;
  Reactor& reactor;
  Identity& self;                   ///< Each link adds its own part to the contact as it opens.
  std::optional<Contact> listen{};  ///< The fixed port.

  /// A refusal unless the peer has the same job key, as far as its address shows.
  Status check_key(const Contact& peer) const {
    return peer.key_hint == self.contact.key_hint ? Status()
                                                  : Status(Errc::peer_unreachable, std::string(key_mismatch));
  }
};

}  // namespace sennit::detail
