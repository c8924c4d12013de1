#pragma once

#include "base/crypto/crypto.hpp"

namespace sennit::detail {

/// The same as libsodium's, so that a build without that library can talk to one that has it.
Digest portable_blake2b(Bytes message, Bytes key);

}  // namespace sennit::detail
