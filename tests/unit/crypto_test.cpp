#include "base/crypto/crypto.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <vector>

#include "base/crypto/blake2b.hpp"

namespace sennit::detail {
namespace {

TEST(Crypto, ThePortableDigestIsTheSameAsLibsodiums) {
  ASSERT_TRUE(has_crypto_library());
  std::array<unsigned char, 400> text{};
  std::iota(text.begin(), text.end(), 7);
  const Bytes bytes = std::as_bytes(std::span(text));
  for (const std::size_t key_size : {0U, 16U, 32U, 64U}) {
    for (std::size_t size = 0; size <= bytes.size(); ++size) {
      ASSERT_EQ(portable_blake2b(bytes.first(size), bytes.last(key_size)),
                digest(bytes.first(size), bytes.last(key_size)))
          << size << " bytes under a key of " << key_size;
    }
  }
}

TEST(Crypto, RandomBytesFillALongBuffer) {
  std::vector<std::byte> bytes(1000);
  SystemRandom().fill(bytes);
  EXPECT_EQ(std::search_n(bytes.begin(), bytes.end(), 16, std::byte{}), bytes.end());
}

}  // namespace
}  // namespace sennit::detail
