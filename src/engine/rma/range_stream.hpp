#pragma once

#include <memory>
#include <vector>

#include "link/link.hpp"

namespace sennit::detail {

using RangeList = std::shared_ptr<const std::vector<Range>>;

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
  /// `first` is the byte at offset `start`, and no range lies before it. Throws std::bad_alloc.
  RangeStream(RangeList ranges, std::uint64_t size, std::byte* first, std::uint64_t start);

  [[nodiscard]] const std::vector<Range>& ranges() const { return *ranges_; }
  [[nodiscard]] std::uint64_t size() const { return size_; }
  [[nodiscard]] std::byte* address_of(const Range& range) const { return first_ + (range.local - start_); }

  /// Like Connection::send_slice(), for the next bytes. With `lend`, long ranges are lent.
  std::size_t write_slice(Connection& connection, Slice slice, bool lend);

  /// Room for up to `limit` of the next bytes. filled() follows, with how many have come.
  MutableBytes room(std::size_t limit);
  void filled(std::size_t size);
  /// In place of those two, for bytes that the link has in its own memory.
  void fill(Bytes bytes);

 private:
  [[nodiscard]] MutableBytes rest_of_long_range() const;
  void prefetch_next() const;
  void pack(std::byte* to, std::size_t size);

  RangeList ranges_;
  std::uint64_t size_;
  std::byte* first_;
  std::uint64_t start_;
  RangeCursor cursor_;
  std::unique_ptr<std::byte[]> buffer_;
  bool packed_ = false;  // `unsent_` lies in the buffer.
  Bytes unsent_;         // They come before the cursor.
};

}  // namespace sennit::detail
