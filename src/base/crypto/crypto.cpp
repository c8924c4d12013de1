#include "base/crypto/crypto.hpp"

#include <unistd.h>

#include <algorithm>
#include <random>

#ifdef SENNIT_WITHOUT_SODIUM
#include "base/crypto/blake2b.hpp"
#else
#include <sodium.h>
#endif

namespace sennit::detail {

void SystemRandom::fill(MutableBytes bytes) {
  constexpr std::size_t most_at_once = 256;
  while (!bytes.empty()) {
    const MutableBytes part = bytes.first(std::min(bytes.size(), most_at_once));
    if (getentropy(part.data(), part.size()) != 0) break;
    bytes = bytes.subspan(part.size());
  }
  if (bytes.empty()) return;
  // Some sandboxes refuse getentropy. If the device fails too this throws, since no result would be safe.
  std::random_device device("/dev/urandom");
  std::ranges::generate(bytes, [&] { return static_cast<std::byte>(device()); });
}

#ifdef SENNIT_WITHOUT_SODIUM

bool has_crypto_library() { return false; }

Digest digest(Bytes message, Bytes key) { return portable_blake2b(message, key); }

bool same_digest(const Digest& a, const Digest& b) {
  // It is volatile so that the compiler cannot stop at the first difference.
  volatile std::byte difference{};
  for (std::size_t i = 0; i < a.size(); ++i) difference = difference | (a[i] ^ b[i]);
  return difference == std::byte{};
}

#else

namespace {

const unsigned char* chars(Bytes bytes) { return reinterpret_cast<const unsigned char*>(bytes.data()); }

}  // namespace

bool has_crypto_library() { return true; }

Digest digest(Bytes message, Bytes key) {
  // libsodium asks for this before any other call. It fails only if its own mutex does.
  [[maybe_unused]] static const int started = sodium_init();
  Digest result{};
  crypto_generichash(reinterpret_cast<unsigned char*>(result.data()), result.size(), chars(message),
                     message.size(), chars(key), key.size());
  return result;
}

bool same_digest(const Digest& a, const Digest& b) { return crypto_verify_16(chars(a), chars(b)) == 0; }

#endif

}  // namespace sennit::detail
