#include "measure/payload.hpp"

#include <cstring>
#include <stdexcept>
#include <string>

namespace bench {
namespace {

constexpr std::size_t kWord = sizeof(std::uint64_t);

std::uint64_t expected_word(std::uint64_t seed, std::size_t offset) {
  constexpr std::uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
  constexpr std::uint64_t kNoZeroByte = 0x8080808080808080;
  return (((offset << 21) + seed) * kGoldenRatio) | kNoZeroByte;
}

/// Calls `visit` with each word's offset, value and length. The last may be short.
void for_each_word(std::size_t size, std::uint64_t seed, const auto& visit) {
  std::size_t offset = 0;
  for (; offset + kWord <= size; offset += kWord) visit(offset, expected_word(seed, offset), kWord);
  if (offset < size) visit(offset, expected_word(seed, offset), size - offset);
}

[[noreturn]] void throw_mismatch(std::size_t offset, std::size_t size) {
  throw std::runtime_error("payload check failed in the word at byte " + std::to_string(offset) + " of " +
                           std::to_string(size));
}

}  // namespace

void fill_payload(Bytes payload, std::uint64_t seed) {
  for_each_word(payload.size(), seed, [=](std::size_t offset, std::uint64_t word, std::size_t length) {
    std::memcpy(&payload[offset], &word, length);
  });
}

void check_payload(ConstBytes payload, std::uint64_t seed) {
  for_each_word(payload.size(), seed, [=](std::size_t offset, std::uint64_t word, std::size_t length) {
    if (std::memcmp(&payload[offset], &word, length) != 0) throw_mismatch(offset, payload.size());
  });
}

}  // namespace bench
