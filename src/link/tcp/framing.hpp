#pragma once

// Frames in a byte stream. Each starts with a 32-bit word: its length, and in the top bit whether it is a
// slice. A slice then has its Slice, which the length does not count. Nothing here makes a system call.

#include <array>
#include <memory>

#include "link/link.hpp"

namespace sennit::detail::tcp {

inline constexpr std::size_t eager_limit = 64 << 10;
inline constexpr std::size_t max_frame = eager_limit + 128;
inline constexpr std::size_t slice_limit = 256 << 10;

using Prefix = std::uint32_t;
inline constexpr Prefix slice_bit = 1U << 31;
inline constexpr std::size_t slice_prefix_size = sizeof(Prefix) + sizeof(Slice);

inline std::array<std::byte, slice_prefix_size> slice_prefix(Slice slice, std::size_t size) {
  std::array<std::byte, slice_prefix_size> prefix{};
  store(store(prefix.data(), static_cast<Prefix>(size) | slice_bit), slice);
  return prefix;
}

/// Turns one stream back into frames. Slices are read straight into the user's memory.
class FrameReader {
 public:
  /// Where the next read should put its bytes: first into `direct`, then into `ahead`.
  struct Plan {
    MutableBytes direct;
    MutableBytes ahead;
  };

  /// `scratch` is shared by all streams, and holds nothing between one consume() and the next plan().
  Plan plan(Sink& sink, Peer peer, MutableBytes scratch);
  /// `size` bytes were read as planned. False if they break the framing. Throws std::bad_alloc.
  [[nodiscard]] bool consume(Sink& sink, Peer peer, const Plan& plan, std::size_t size);

 private:
  bool parse(Sink& sink, Peer peer, Bytes bytes);

  // At most one of these three is under way.
  std::array<std::byte, slice_prefix_size> prefix_{};  // An incomplete prefix.
  std::size_t prefix_size_ = 0;
  std::unique_ptr<std::byte[]> frame_;  // An incomplete frame.
  std::size_t frame_size_ = 0;
  std::size_t frame_filled_ = 0;
  Slice slice_;  // The rest of a slice.
  std::size_t slice_left_ = 0;

  bool after_slice_ = false;
};

}  // namespace sennit::detail::tcp
