// BLAKE2b, as RFC 7693 specifies it.

#include "base/crypto/blake2b.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

namespace sennit::detail {
namespace blake2b {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::size_t block_size = 128;
using State = std::array<std::uint64_t, 8>;

constexpr State initial{0x6a09e667f3bcc908, 0xbb67ae8584caa73b, 0x3c6ef372fe94f82b, 0xa54ff53a5f1d36f1,
                        0x510e527fade682d1, 0x9b05688c2b3e6c1f, 0x1f83d9abfb41bd6b, 0x5be0cd19137e2179};
/// For each round, the order in which it takes the block's words, one in each hexadecimal digit.
constexpr std::array<std::uint64_t, 10> schedule{
    0x0123456789abcdef, 0xea489fd61c02b753, 0xb8c052fdae367194, 0x7931dcbe265a40f8, 0x905724afe1bc683d,
    0x2c6a0b834d75fe19, 0xc51fed4a0763928b, 0xdb7ec13950f4862a, 0x6fe9b308c2d714a5, 0xa2847615fb9e3cd0};

/// `block` is padded with zeros. `total` counts the bytes so far, with this block's.
void compress(State& state, Bytes block, std::uint64_t total, bool last) {
  std::array<std::uint64_t, 16> words{};
  std::ranges::copy(block, std::as_writable_bytes(std::span(words)).begin());
  std::array<std::uint64_t, 16> work{};
  std::ranges::copy(initial, std::ranges::copy(state, work.begin()).out);
  work[12] ^= total;
  if (last) work[14] = ~work[14];

  for (std::size_t round = 0; round < 12; ++round) {
    std::uint64_t order = schedule[round % schedule.size()];
    // The work is a matrix of four by four, whose columns are mixed, and then its diagonals.
    for (std::size_t step = 0; step < 8; ++step) {
      const auto cell = [&](std::size_t row) -> std::uint64_t& {
        return work[4 * row + (step + step / 4 * row) % 4];
      };
      const auto mix = [&](int first_rotation, int second_rotation) {
        order = std::rotl(order, 4);
        cell(0) += cell(1) + words[order & 15];
        cell(3) = std::rotr(cell(3) ^ cell(0), first_rotation);
        cell(2) += cell(3);
        cell(1) = std::rotr(cell(1) ^ cell(2), second_rotation);
      };
      mix(32, 24);
      mix(16, 63);
    }
  }
  for (std::size_t i = 0; i < state.size(); ++i) state[i] ^= work[i] ^ work[i + 8];
}

}  // namespace
}  // namespace blake2b

Digest portable_blake2b(Bytes message, Bytes key) {
  using blake2b::block_size;
  Digest result{};
  blake2b::State state = blake2b::initial;
  state[0] ^= 0x01010000 | key.size() << 8 | result.size();
  std::uint64_t total = 0;
  if (!key.empty()) blake2b::compress(state, key, total += block_size, message.empty());
  for (; message.size() > block_size; message = message.subspan(block_size))
    blake2b::compress(state, message.first(block_size), total += block_size, false);
  if (key.empty() || !message.empty()) blake2b::compress(state, message, total + message.size(), true);
  std::memcpy(result.data(), state.data(), result.size());
  return result;
}

}  // namespace sennit::detail
