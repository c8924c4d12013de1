#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "sennit/sennit.hpp"

namespace sennit {
inline namespace v1 {
inline void PrintTo(Errc code, std::ostream* out) { *out << describe(code); }
inline void PrintTo(const Status& status, std::ostream* out) { *out << status.message(); }
}  // namespace v1

namespace test {

using namespace std::chrono_literals;
using Buffer = std::vector<std::byte>;

/// A message of this size is past any credit, so it stays with its sender until it is asked for.
inline constexpr std::size_t never_eager = 2 << 20;
using Clock = std::chrono::steady_clock;

/// Long enough for a loaded machine under a sanitizer. Only a failing test waits so long.
inline constexpr Duration patience = 60s;

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
inline constexpr bool sanitized = true;
#else
inline constexpr bool sanitized = false;
#endif

/// Bytes that depend on both their position and `seed`.
inline Buffer pattern(std::size_t size, std::uint64_t seed = 0) {
  Buffer bytes(size);
  std::uint64_t word = seed * 0x9e3779b97f4a7c15 + 1;
  for (std::size_t at = 0; at < size; at += sizeof word) {
    word = word * 6364136223846793005 + 1442695040888963407;
    const std::uint64_t mixed = word ^ word >> 32;
    std::memcpy(&bytes[at], &mixed, std::min(sizeof mixed, size - at));
  }
  return bytes;
}

inline testing::AssertionResult same(Bytes actual, Bytes expected) {
  if (actual.size() != expected.size()) {
    return testing::AssertionFailure() << actual.size() << " bytes, not " << expected.size();
  }
  if (actual.empty() || std::memcmp(actual.data(), expected.data(), actual.size()) == 0)
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << "byte "
                                     << std::ranges::mismatch(actual, expected).in1 - actual.begin() << " of "
                                     << actual.size() << " differs";
}

template <typename T>
Bytes bytes_of(const T& value) {
  return std::as_bytes(std::span(&value, 1));
}

template <typename T>
MutableBytes room_of(T& value) {
  return std::as_writable_bytes(std::span(&value, 1));
}

/// Addresses, end to end, of endpoints that do not exist: 16 to a host. They must never be contacted.
inline Buffer made_up_addresses(const Address& model, std::size_t count) {
  Buffer addresses(count * Address::size);
  for (std::uint64_t i = 0; i < count; ++i) {
    std::byte* address = &addresses[i * Address::size];
    const std::array place_and_incarnation{i / 16, i * 0x9e3779b97f4a7c15 + 1};
    std::ranges::copy(model.bytes(), address);
    std::memcpy(address + 8, place_and_incarnation.data(), sizeof place_and_incarnation);
  }
  return addresses;
}

#define ASSERT_OK(status) ASSERT_EQ(status, ::sennit::Errc::ok)
#define EXPECT_OK(status) EXPECT_EQ(status, ::sennit::Errc::ok)

}  // namespace test
}  // namespace sennit
