#pragma once

// Frames in a byte stream. Nothing here makes a system call.
//
// A record is: a 32-bit prefix, a Slice if it is one, leading padding, the body, and trailing padding up to a
// multiple of 32 bytes. The padding lets the kernel copy a large body between addresses that agree modulo 32,
// which on AMD's CPUs is half as fast again.

#include <array>
#include <memory>

#include "link/path.hpp"

namespace sennit::detail::stream {

inline constexpr std::size_t max_frame = (64 << 10) + 128;
inline constexpr std::size_t slice_limit = 1 << 20;
inline constexpr std::size_t record_alignment = grain;

/// The size of the body in 26 bits, that of the leading padding in 5, and whether it is a slice.
using Prefix = std::uint32_t;
inline constexpr int lead_shift = 26;
inline constexpr Prefix slice_bit = 1U << 31;
inline constexpr std::size_t max_head_size = sizeof(Prefix) + sizeof(Slice) + record_alignment;

/// The trailing padding of a record that has `size` bytes without it.
constexpr std::size_t padding_after(std::size_t size) { return -size % record_alignment; }

/// What goes before and after a large body.
class Wrapping {
 public:
  /// The byte at `offset` in the body will be copied from `address`.
  Wrapping(const Slice* slice, std::size_t body_size, std::size_t offset, const std::byte* address,
           bool aligned = true) {
    const std::size_t fixed = sizeof(Prefix) + (slice != nullptr ? sizeof *slice : 0);
    const std::size_t lead =
        aligned ? (reinterpret_cast<std::uintptr_t>(address) - fixed - offset) % record_alignment : 0;
    std::byte* next = store(bytes_.data(), static_cast<Prefix>(body_size | lead << lead_shift) |
                                               (slice != nullptr ? slice_bit : 0));
    if (slice != nullptr) store(next, *slice);
    head_size_ = fixed + lead;
    tail_size_ = padding_after(head_size_ + body_size);
  }

  [[nodiscard]] Bytes head() const { return Bytes(bytes_).first(head_size_); }
  [[nodiscard]] Bytes tail() const { return Bytes(bytes_).last(tail_size_); }

 private:
  std::array<std::byte, max_head_size> bytes_{};
  std::size_t head_size_;
  std::size_t tail_size_;
};

/// Turns one stream back into frames. Slices are read straight into the user's memory.
class FrameReader {
 public:
  /// `scratch` is shared by all streams, and holds nothing between one consume() and the next plan().
  ReadBuffers plan(Sink& sink, Peer peer, MutableBytes scratch);
  /// `size` bytes were read as planned. False if they break the framing. Throws std::bad_alloc.
  [[nodiscard]] bool consume(Sink& sink, Peer peer, const ReadBuffers& plan, std::size_t size);
  /// Its two halves: for the bytes that have gone to `direct`, and for any that lie in the link's memory.
  void note_direct(Sink& sink, Peer peer, std::size_t size);
  [[nodiscard]] bool feed(Sink& sink, Peer peer, Bytes bytes);

 private:
  bool parse(Sink& sink, Peer peer, Bytes bytes);

  // At most one of these three is under way.
  std::array<std::byte, max_head_size> prefix_{};  // An incomplete head.
  std::size_t prefix_size_ = 0;
  std::unique_ptr<std::byte[]> frame_;  // An incomplete frame.
  std::size_t frame_size_ = 0;
  std::size_t frame_filled_ = 0;
  Slice slice_;  // The rest of a slice.
  std::size_t slice_left_ = 0;

  std::size_t padding_left_ = 0;  // After the body that is under way.
  bool after_slice_ = false;
};

}  // namespace sennit::detail::stream
