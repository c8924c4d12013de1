#pragma once

#include "base/os/fd.hpp"

namespace sennit::detail::net {

enum class PeerUser : std::uint8_t {
  same,
  other,      ///< Or the kernel cannot show that it is the same.
  ask_again,  ///< Descriptors or memory are short.
};

/// Whose socket is at the other end of a TCP connection within this host. TCP has no SO_PEERCRED.
PeerUser user_of_peer(const Fd& socket);

}  // namespace sennit::detail::net
