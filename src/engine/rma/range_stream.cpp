#include "engine/rma/range_stream.hpp"

#include "base/prefetch.hpp"

namespace sennit::detail {
namespace {

constexpr std::size_t most_packed = 256 << 10;
constexpr std::size_t least_unpacked = 64 << 10;

}  // namespace

[[gnu::noinline]] RangeStream::RangeStream(RangeList ranges, std::uint64_t size, MutableBytes extent,
                                           std::uint64_t start, GpuMemory* gpu)
    : ranges_(std::move(ranges)),
      size_(size),
      extent_(extent),
      start_(start),
      buffer_(std::make_unique_for_overwrite<std::byte[]>(std::min(size, most_packed))) {
  if (gpu == nullptr || size == 0) return;
  std::vector<MutableBytes> pieces;
  pieces.reserve(ranges_->size());
  for (const Range& range : *ranges_) {
    if (range.size > 0) pieces.emplace_back(address_of(range), range.size);
  }
  gpu_ = gpu->open(std::move(pieces), false);
}

[[gnu::noinline]] RangeStream::RangeStream(MutableBytes extent, GpuMemory& gpu)
    : RangeStream(std::make_shared<const std::vector<Range>>(1, Range{0, 0, extent.size()}), extent.size(),
                  extent, 0, &gpu) {}

[[gnu::noinline]] bool RangeStream::finish() {
  if (on_gpu()) gpu_->finish();
  return !failed();
}

[[gnu::noinline]] void RangeStream::stop() {
  if (on_gpu()) gpu_->stop();
}

MutableBytes RangeStream::rest_of_long_range() const {
  if (on_gpu()) return {};
  const Range& range = ranges()[cursor_.index];
  if (range.size < least_unpacked) return {};
  return MutableBytes(address_of(range), range.size).subspan(cursor_.within);
}

/// The CPU cannot guess where the next range is, and would start each with a miss in its TLB and its caches.
void RangeStream::prefetch_next() const {
  constexpr std::size_t most_prefetched = 4096;
  constexpr std::size_t translated_ahead = 4;
  const std::span<const Range> rest = std::span(ranges()).subspan(cursor_.index);
  if (cursor_.within != 0 || rest.size() < translated_ahead) return;
  const Range& later = rest[translated_ahead - 1];
  __builtin_prefetch(address_of(later));
  __builtin_prefetch(address_of(later) + later.size);
  prefetch_lines({address_of(rest[0]), std::min(rest[0].size, most_prefetched)});
}

void RangeStream::pack(std::byte* to, std::size_t size) {
  if (on_gpu()) return gpu_->read({to, size});
  cursor_.walk(ranges(), size, [&](const Range& part) {
    prefetch_next();
    copy_bytes(std::exchange(to, to + part.size), address_of(part), part.size);
  });
}

std::size_t RangeStream::write_slice(Connection& connection, Slice slice, bool lend) {
  const std::size_t left = size_ - slice.offset;
  if (unsent_.empty()) {
    unsent_ = rest_of_long_range();
    packed_ = unsent_.empty();
    cursor_.walk(ranges(), unsent_.size(), [](const Range&) {});
  }
  if (unsent_.empty() && connection.traits().packs && !on_gpu()) {
    const auto pack_next = [](void* state, std::size_t, void* to, std::size_t size) {
      static_cast<RangeStream*>(state)->pack(static_cast<std::byte*>(to), size);
    };
    return connection.pack_slice(slice, {left, pack_next, this});
  }
  if (unsent_.empty()) {
    unsent_ = {buffer_.get(), std::min(left, most_packed)};
    pack(buffer_.get(), unsent_.size());
  }
  if (failed()) return 0;
  const std::size_t sent =
      lend && !packed_ ? connection.lend_slice(slice, unsent_) : connection.send_slice(slice, unsent_);
  unsent_ = unsent_.subspan(sent);
  return sent;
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
  if (on_gpu()) return gpu_->write(bytes);
  const std::byte* from = bytes.data();
  cursor_.walk(ranges(), bytes.size(), [&](const Range& part) {
    prefetch_next();
    copy_bytes(address_of(part), std::exchange(from, from + part.size), part.size);
  });
}

std::optional<ReadTarget> RangeStream::as_read_target(std::uint64_t remote_start) const {
  const auto overlap = [](const std::vector<Range>& list) {
    return std::ranges::adjacent_find(list, [](const Range& one, const Range& next) {
             return one.local + one.size > next.local;
           }) != list.end();
  };
  if (overlap(*ranges_)) {
    std::vector<Range> sorted = *ranges_;
    std::ranges::sort(sorted, {}, &Range::local);
    if (overlap(sorted)) return std::nullopt;
  }
  return ReadTarget{extent_, nullptr, ranges_, start_, remote_start};
}

}  // namespace sennit::detail
