#include "common/payload.hpp"

#include <stdexcept>
#include <string>

namespace bench {
namespace {

std::byte expected_byte(std::uint64_t seed, std::size_t offset) {
  constexpr std::uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
  return static_cast<std::byte>(1 + (((offset * kGoldenRatio) >> 40) + seed) % 255);
}

}  // namespace

void fill_payload(Bytes payload, std::uint64_t seed) {
  for (std::size_t offset = 0; offset < payload.size(); ++offset)
    payload[offset] = expected_byte(seed, offset);
}

void check_payload(ConstBytes payload, std::uint64_t seed) {
  for (std::size_t offset = 0; offset < payload.size(); ++offset) {
    if (payload[offset] == expected_byte(seed, offset)) continue;
    throw std::runtime_error("payload check failed: byte " + std::to_string(offset) + " of " +
                             std::to_string(payload.size()) + " is " +
                             std::to_string(std::to_integer<int>(payload[offset])) + ", not " +
                             std::to_string(std::to_integer<int>(expected_byte(seed, offset))));
  }
}

}  // namespace bench
