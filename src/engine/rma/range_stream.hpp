#pragma once

#include <memory>
#include <vector>

#include "link/link.hpp"

namespace sennit::detail {

/// A place in a list of ranges.
struct RangeCursor {
  std::size_t index = 0;
  std::uint64_t within = 0;

  /// Moves on by `size` bytes, which the list must have, and shows `visit` each part of a range on the way.
  template <typename Visit>
  void walk(const std::vector<Range>& ranges, std::size_t size, Visit visit) {
    while (size > 0) {
      const Range& range = ranges[index];
      const Range part{range.local + within, range.remote + within, std::min(size, range.size - within)};
      size -= part.size;
      within += part.size;
      if (within == range.size) *this = {index + 1, 0};
      if (part.size > 0) visit(part);
    }
  }
};

/// The local side of a list of ranges, as one run of bytes that is read or written once, in order.
///
/// A link pays for each slice, on TCP with a system call. So short ranges are packed, in the link's memory or
/// in a buffer that stays in the cache, and only long ones go straight to or from the link.
class RangeStream {
 public:
  /// The ranges lie within `extent`, whose first byte is at offset `start`. Throws std::bad_alloc.
  RangeStream(RangeList ranges, std::uint64_t size, MutableBytes extent, std::uint64_t start, GpuMemory* gpu);
  /// All of it.
  RangeStream(MutableBytes extent, GpuMemory& gpu);

  [[nodiscard]] const std::vector<Range>& ranges() const { return *ranges_; }
  [[nodiscard]] std::uint64_t size() const { return size_; }
  [[nodiscard]] bool on_gpu() const { return gpu_ != nullptr; }
  [[nodiscard]] MutableBytes extent() const { return extent_; }
  [[nodiscard]] std::uint64_t offset_of(const Range& range) const { return range.local - start_; }
  [[nodiscard]] std::byte* address_of(const Range& range) const { return extent_.data() + offset_of(range); }

  /// Whether the ranges are long enough that a NIC's read of each is faster than packing them.
  [[nodiscard]] bool suits_reads(const Connection& connection) const {
    return size_ > 4 * connection.traits().eager_limit && size_ / ranges_->size() >= 2 << 10;
  }
  /// Nothing if some overlap, since a NIC may write them in any order. Throws std::bad_alloc.
  [[nodiscard]] std::optional<ReadTarget> as_read_target(std::uint64_t remote_start) const;

  /// Like Connection::send_slice(), for the next bytes. With `lend`, long ranges are lent.
  std::size_t write_slice(Connection& connection, Slice slice, bool lend);

  /// Room for up to `limit` of the next bytes. filled() follows, with how many have come.
  MutableBytes room(std::size_t limit);
  void filled(std::size_t size);
  /// In place of those two, for bytes that the link has in its own memory.
  void fill(Bytes bytes);

  /// Whether a GPU's bytes could not be moved. write_slice() then gives 0.
  [[nodiscard]] bool failed() const { return gpu_ != nullptr && gpu_->failed(); }
  /// As GpuStream's. False if it has failed.
  bool finish();
  void stop();

 private:
  [[nodiscard]] MutableBytes rest_of_long_range() const;
  void prefetch_next() const;
  void pack(std::byte* to, std::size_t size);

  RangeList ranges_;
  std::uint64_t size_;
  MutableBytes extent_;
  std::uint64_t start_;
  std::unique_ptr<GpuStream> gpu_;
  RangeCursor cursor_;
  std::unique_ptr<std::byte[]> buffer_;
  bool packed_ = false;  // `unsent_` lies in the buffer.
  Bytes unsent_;         // They come before the cursor.
};

}  // namespace sennit::detail
