#pragma once

// A ring with one writer and one reader. A record starts with a stamp, which is written last and holds the
// record's position, so the reader polls the cache line that will hold the message and nothing else.
// Neither side needs a fence or a read-modify-write.

#include <algorithm>

#include "base/bytes.hpp"
#include "base/prefetch.hpp"
#include "link/shm/ring/ring_memory.hpp"
#include "sennit/operation.hpp"

namespace sennit::detail::shm {

enum class RecordKind : std::uint32_t {
  frame,
  padded,     ///< A byte that says how much padding there is, itself included, and then a frame.
  slice,      ///< A Slice, and its bytes from `slice_header_size` on.
  slice_ref,  ///< A BouncePool::SliceRef.
  moved,      ///< The last record: the rest is in a larger ring.
  frame_ref,  ///< A BouncePool::FrameRef.
  window,     ///< How many regions the socket has brought, or will. What follows waits for them.
};

class RingSide {
 public:
  static constexpr std::size_t alignment = 32;
  static constexpr std::size_t stamp_size = 8;

  /// Prefetching more slows cores that are far apart.
  static constexpr std::size_t longest_prefetched = 1024 + cache_line;

  /// Where the record after one of `size` bytes at `start` begins. One that needs more than half a line ends
  /// with a line, so that the next of its kind spans no more lines than it must.
  static constexpr std::uint64_t end_of(std::uint64_t start, std::size_t size) {
    if (stamp_size + size <= alignment) [[likely]]
      return start + alignment;
    return (start + stamp_size + size + cache_line - 1) & ~(cache_line - 1);
  }
  /// The most that a record takes, wherever it starts.
  static constexpr std::size_t footprint(std::size_t size) {
    return std::max(end_of(0, size), end_of(alignment, size) - alignment);
  }
  [[nodiscard]] std::size_t capacity() const { return mask_ + 1; }
  /// Room is returned in batches, so a longer record could wait for ever.
  [[nodiscard]] std::size_t max_record() const { return capacity() / 2; }
  [[nodiscard]] std::uint64_t position() const { return position_; }
  [[nodiscard]] RingControl& control() const { return memory_.control(); }

 protected:
  static constexpr int kind_shift = 29;
  static constexpr std::size_t lookahead = 512;

  explicit RingSide(RingMemory memory)
      : records_(memory.records()),
        mask_(memory.capacity() - 1),
        position_(memory.control().start.load(std::memory_order_relaxed) & ~(alignment - 1)),
        memory_(std::move(memory)) {}

  /// The upper half of the stamp of the record at `position`. Never 0, which fresh memory is.
  static std::uint64_t serial(std::uint64_t position) {
    return (position / alignment & 0x7fffffff) | 0x80000000;
  }
  [[nodiscard]] std::byte* at(std::uint64_t position) const { return records_ + (position & mask_); }
  [[nodiscard]] std::atomic_ref<std::uint64_t> stamp(std::uint64_t position) const {
    return stamp_at(at(position));
  }
  static std::atomic_ref<std::uint64_t> stamp_at(std::byte* record) {
    return std::atomic_ref(*reinterpret_cast<std::uint64_t*>(record));
  }

  std::byte* records_;
  std::size_t mask_;
  std::uint64_t position_;

 private:
  RingMemory memory_;
};

/// This leaves a slice's bytes aligned.
inline constexpr std::size_t slice_header_size = RingSide::alignment - RingSide::stamp_size;

class RingWriter : public RingSide {
 public:
  explicit RingWriter(RingMemory memory) : RingSide(std::move(memory)), limit_(position_ + capacity()) {
    control().tail.store(position_, std::memory_order_relaxed);
  }

  /// Takes over the records of a ring that is no larger, started at the same position, and has had no reader.
  void inherit(const RingWriter& unread) {
    std::memcpy(at(position_), unread.at(position_), unread.position_ - position_);
    position_ = unread.position_;
    control().writer_asleep.store(unread.control().writer_asleep.load());
  }

  /// Whether `bytes` are free. It looks at the reader's cache line only if they were not last time.
  bool has_room(std::size_t bytes) {
    if (limit_ - position_ >= bytes) [[likely]]
      return true;
    const std::uint64_t tail = control().tail.load(std::memory_order_acquire);
    if (position_ - tail <= capacity()) limit_ = tail + capacity();
    return limit_ - position_ >= bytes;
  }

  [[nodiscard]] std::size_t room() const { return limit_ - position_; }

  // These start to take lines that will be written soon from the reader's cache. Otherwise records wait for
  // their lines one after another.

  /// `count` is the burst's length so far. Between far cores, one-line frames go fastest with a short
  /// prefetch distance at first, and the full lookahead later.
  void prefetch_ahead(std::size_t count, RecordKind kind, std::size_t size) const {
    const bool one_line = kind == RecordKind::frame && stamp_size + size <= cache_line;
    prefetch_for_write(at(position_) + (one_line ? std::min(96 + 4 * count, lookahead) : lookahead));
  }
  /// The rest of what a burst of records of `size` bytes needs.
  void prefetch_rest_ahead(std::size_t size) const {
    if (size > longest_prefetched) return;
    for (std::size_t line = cache_line; line < footprint(size); line += cache_line)
      prefetch_for_write(at(position_) + lookahead + line);
  }
  /// The line that the reader polls.
  void prefetch_next() const { prefetch_for_write(at(position_)); }
  /// For a likely next record of `size` bytes. It leaves the lines where the reader looks for stamps.
  void prefetch_for(std::size_t size) const {
    prefetch_end(size);
    if (size > longest_prefetched) return;
    const std::size_t offset = position_ % cache_line;
    const std::size_t length = end_of(position_, size) - position_;
    const std::size_t end = std::min(length, room()) + offset;
    for (std::size_t line = cache_line; line + cache_line <= end; line += cache_line)
      prefetch_for_write(at(position_) + line - offset);
  }

  /// The line that publish() will check.
  void prefetch_end(std::size_t size) const { __builtin_prefetch(at(end_of(position_, size))); }

  /// Where the next record's bytes go.
  [[nodiscard]] std::byte* body() const { return at(position_) + stamp_size; }

  /// has_room(footprint(size)) must hold.
  void publish(RecordKind kind, std::size_t size) {
    publish(kind, size, [](std::byte*) {});
  }
  /// `fill` writes the body. Members are read first, since the compiler would reload them after it.
  template <typename Fill>
  void publish(RecordKind kind, std::size_t size, Fill fill) {
    const std::uint64_t here = position_;
    const std::uint64_t next = end_of(here, size);
    std::byte* const record = at(here);
    position_ = next;
    fill(record + stamp_size);
    // Old payload lies where the reader looks next. Clearing it only if it could pass for a stamp keeps that
    // line in the reader's cache.
    const std::atomic_ref<std::uint64_t> following = stamp_at(record + (next - here));
    if (following.load(std::memory_order_relaxed) >> 32 == serial(next)) [[unlikely]]
      following.store(0, std::memory_order_relaxed);
    stamp_at(record).store(serial(here) << 32 | static_cast<std::uint64_t>(kind) << kind_shift | size,
                           std::memory_order_release);
  }

 private:
  std::uint64_t limit_;
};

class RingReader : public RingSide {
 public:
  struct Record {
    RecordKind kind;
    Bytes bytes;  ///< Longer than max_record() if the writer is corrupt.
  };

  explicit RingReader(RingMemory memory) : RingSide(std::move(memory)), returned_(position_) {}

  [[nodiscard]] bool ready() const {
    return stamp(position_).load(std::memory_order_acquire) >> 32 == serial(position_);
  }

  /// ready() must hold.
  [[nodiscard]] Record front() const {
    const auto word = static_cast<std::uint32_t>(stamp(position_).load(std::memory_order_relaxed));
    return {static_cast<RecordKind>(word >> kind_shift),
            {at(position_) + stamp_size, word & ((1U << kind_shift) - 1)}};
  }

  /// Whether another record is ready. Also prefetches this one, so that the cache misses overlap.
  [[nodiscard]] bool is_followed(const Record& record) const {
    const std::uint64_t next = end_of(position_, record.bytes.size());
    const std::size_t length = std::min(next - position_, longest_prefetched);
    if (length > cache_line) prefetch_lines({at(position_) + cache_line, length - cache_line});
    return stamp(next).load(std::memory_order_relaxed) >> 32 == serial(next);
  }

  struct Gathered {
    std::span<const Bytes> frames;
    std::uint64_t end;  ///< For advance().
  };
  /// The frames that are next, up to where the writer should be given room.
  [[nodiscard]] Gathered gather(std::span<Bytes> room) const {
    std::byte* const start = at(position_);
    const std::byte* const stop = start + capacity() / 8;
    const std::size_t longest = max_record();
    std::byte* record = start;
    std::uint64_t expected = serial(position_) << 32;
    Bytes* frame = room.data();
    do {
      // The XOR leaves only the size, if this is a frame with the right serial.
      const std::uint64_t size = stamp_at(record).load(std::memory_order_acquire) ^ expected;
      if (size > longest) break;
      if (frame > room.data()) __builtin_prefetch(record + lookahead / 2);
      *frame++ = {record + stamp_size, size};
      const auto address = reinterpret_cast<std::uintptr_t>(record);  // Aligned as its position is.
      const std::size_t length = end_of(address, size) - address;
      record += length;
      expected = (expected + length * ((1ULL << 32) / alignment)) | serial(0) << 32;
    } while (record < stop && frame != room.data() + room.size());
    return {{room.data(), frame}, position_ + static_cast<std::size_t>(record - start)};
  }

  /// These return whether room was handed back to the writer.
  bool pop(const Record& record) { return advance(end_of(position_, record.bytes.size())); }
  bool advance(std::uint64_t position) {
    position_ = position;
    control().consumed.store(position_, std::memory_order_release);
    if (position_ - returned_ < capacity() / 8) return false;
    returned_ = position_;
    control().tail.store(position_, std::memory_order_release);
    return true;
  }

 private:
  std::uint64_t returned_;
};

}  // namespace sennit::detail::shm
