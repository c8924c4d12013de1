#include "engine/rma/range_stream.hpp"

#include "base/bytes.hpp"

namespace sennit::detail {
namespace {

constexpr std::size_t most_packed = 128 << 10;
constexpr std::size_t least_unpacked = 64 << 10;

}  // namespace

RangeStream::RangeStream(RangeList ranges, std::uint64_t size, std::byte* first, std::uint64_t start)
    : ranges_(std::move(ranges)),
      size_(size),
      first_(first),
      start_(start),
      buffer_(std::make_unique_for_overwrite<std::byte[]>(std::min(size, most_packed))) {}

MutableBytes RangeStream::rest_of_long_range() const {
  const Range& range = ranges()[cursor_.index];
  if (range.size < least_unpacked) return {};
  return MutableBytes(address_of(range), range.size).subspan(cursor_.within);
}

/// The CPU cannot guess where the next range is, and would start each with a miss in its TLB and its caches.
void RangeStream::prefetch_next(bool for_writing) const {
  constexpr std::size_t cache_line = 64;
  constexpr std::size_t most = 4096;
  if (cursor_.within != 0 || cursor_.index == ranges().size()) return;
  const Range& next = ranges()[cursor_.index];
  for (std::size_t at = 0; at < std::min(next.size, most); at += cache_line)
    for_writing ? __builtin_prefetch(address_of(next) + at, 1) : __builtin_prefetch(address_of(next) + at);
}

Bytes RangeStream::run(std::uint64_t offset, std::size_t limit) {
  if (offset == run_end_) {
    run_ = rest_of_long_range();
    if (!run_.empty()) {
      cursor_.walk(ranges(), run_.size(), [](const Range&) {});
    } else {
      std::byte* to = buffer_.get();
      run_ = {to, std::min(size_ - offset, most_packed)};
      cursor_.walk(ranges(), run_.size(), [&](const Range& part) {
        prefetch_next(false);
        copy_bytes(std::exchange(to, to + part.size), address_of(part), part.size);
      });
    }
    run_end_ += run_.size();
  }
  const Bytes rest = run_.last(run_end_ - offset);
  return rest.first(std::min(limit, rest.size()));
}

MutableBytes RangeStream::room(std::size_t limit) {
  const MutableBytes direct = rest_of_long_range();
  return direct.empty() ? MutableBytes(buffer_.get(), std::min(limit, most_packed))
                        : direct.first(std::min(limit, direct.size()));
}

void RangeStream::filled(std::size_t size) {
  rest_of_long_range().empty() ? fill({buffer_.get(), size})
                               : cursor_.walk(ranges(), size, [](const Range&) {});
}

void RangeStream::fill(Bytes bytes) {
  const std::byte* from = bytes.data();
  cursor_.walk(ranges(), bytes.size(), [&](const Range& part) {
    prefetch_next(true);
    copy_bytes(address_of(part), std::exchange(from, from + part.size), part.size);
  });
}

}  // namespace sennit::detail
