#pragma once

#include <array>
#include <bit>
#include <utility>

#include "base/bytes.hpp"
#include "base/clock.hpp"

namespace sennit::detail::shm {

/// Fills shared memory for one reader, by whichever kind of store measures faster at that size.
///
/// Between cores that share a cache, ordinary stores are twice as fast as streaming ones. Between cores that
/// do not, each line must first be taken from the reader, and on some CPUs they are less than half as fast.
/// Under a hypervisor only timing can tell which is the case, and it changes.
class Copier {
 public:
  /// At most most_bulk bytes.
  void fill(std::byte* to, Bytes bytes) {
    bytes.size() < least_bulk ? copy_bytes(to, bytes.data(), bytes.size()) : fill_bulk(to, bytes);
  }
  void fill(std::byte* to, std::span<const Bytes> pieces) {
    for (const Bytes piece : pieces) fill(std::exchange(to, to + piece.size()), piece);
  }
  /// Whether the reader seems to share no cache with this core.
  [[nodiscard]] bool reader_is_far() const { return far_; }

 private:
  struct Trial {
    float ordinary_cost = 0;  ///< For each byte.
    std::uint16_t filled = 0;
    std::int16_t votes = 0;  ///< Positive for streaming.
  };

  void fill_bulk(std::byte* to, Bytes bytes);

  std::array<Trial, std::bit_width(most_bulk / least_bulk)> trials_{};  // By size.
  bool far_ = false;
};

}  // namespace sennit::detail::shm
