#include "base/crypto.hpp"

#include <sodium.h>

namespace sennit::detail {
namespace {

const unsigned char* chars(Bytes bytes) { return reinterpret_cast<const unsigned char*>(bytes.data()); }

// libsodium asks for this before any other call. It fails only if its own mutex does.
void start_sodium() { [[maybe_unused]] static const int started = sodium_init(); }

}  // namespace

void SystemRandom::fill(MutableBytes bytes) {
  start_sodium();
  randombytes_buf(bytes.data(), bytes.size());
}

Digest digest(Bytes message, Bytes key) {
  start_sodium();
  Digest result{};
  crypto_generichash(reinterpret_cast<unsigned char*>(result.data()), result.size(), chars(message),
                     message.size(), chars(key), key.size());
  return result;
}

bool same_digest(const Digest& a, const Digest& b) { return crypto_verify_16(chars(a), chars(b)) == 0; }

}  // namespace sennit::detail
