#pragma once

#include <array>

#include "base/random.hpp"

namespace sennit::detail {

class SystemRandom final : public Random {
 public:
  void fill(MutableBytes bytes) override;
};

using Digest = std::array<std::byte, 16>;

/// False in a build without libsodium. Such a build still has digests, which names and handshakes need, but
/// is not trusted with a job key.
bool has_crypto_library();

/// BLAKE2b of `message`: a MAC if there is a key, which has at most 64 bytes.
Digest digest(Bytes message, Bytes key = {});
/// Compares in constant time.
bool same_digest(const Digest& a, const Digest& b);

}  // namespace sennit::detail
