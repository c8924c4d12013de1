#pragma once

// A ring with one writer and one reader. A record starts with a stamp, which is written last and holds the
// record's position, so the reader polls the cache line that will hold the message and nothing else.
// Neither side needs a fence or a read-modify-write.

#include "link/shm/ring_memory.hpp"
#include "sennit/operation.hpp"

namespace sennit::detail::shm {

enum class RecordKind : std::uint32_t {
  frame,
  slice,   ///< A Slice, and its bytes from `slice_header_size` on.
  ticket,  ///< A Depot::Ticket.
  moved,   ///< The last record: the rest is in a larger ring.
};

/// What the two sides have in common.
class RingSide {
 public:
  static constexpr std::size_t alignment = 32;
  static constexpr std::size_t stamp_size = 8;

  static constexpr std::size_t footprint(std::size_t size) {
    return (stamp_size + size + alignment - 1) & ~(alignment - 1);
  }
  [[nodiscard]] std::size_t capacity() const { return mask_ + 1; }
  /// A longer record might not fit until the reader returns a batch that it will never finish.
  [[nodiscard]] std::size_t max_record() const { return capacity() / 2; }
  [[nodiscard]] std::uint64_t position() const { return position_; }
  [[nodiscard]] RingControl& control() const { return memory_.control(); }

 protected:
  static constexpr int kind_shift = 30;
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
    return std::atomic_ref(*reinterpret_cast<std::uint64_t*>(at(position)));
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

  /// Whether `bytes` are free. It looks at the reader's cache line only if they were not last time.
  bool has_room(std::size_t bytes) {
    if (limit_ - position_ >= bytes) [[likely]]
      return true;
    const std::uint64_t tail = control().tail.load(std::memory_order_acquire);
    if (position_ - tail <= capacity()) limit_ = tail + capacity();
    return limit_ - position_ >= bytes;
  }

  /// Starts to take a line that will be written soon from the reader's cache. Otherwise a burst of records
  /// waits for its lines one after another.
  void claim_ahead() const {
    const std::byte* line = at(position_) + lookahead;
#ifdef __x86_64__
    asm("prefetchw %0" : : "m"(*line));  // The builtin needs a compiler flag for this.
#else
    __builtin_prefetch(line, 1);
#endif
  }

  /// Where the next record's bytes go.
  [[nodiscard]] std::byte* body() const { return at(position_) + stamp_size; }

  /// has_room(footprint(size)) must hold.
  void publish(RecordKind kind, std::size_t size) {
    const std::uint64_t here = position_;
    position_ += footprint(size);
    // Old payload lies where the reader looks next. Clearing it only if it could pass for a stamp keeps that
    // line in the reader's cache.
    if (stamp(position_).load(std::memory_order_relaxed) >> 32 == serial(position_)) [[unlikely]] {
      stamp(position_).store(0, std::memory_order_relaxed);
    }
    stamp(here).store(serial(here) << 32 | static_cast<std::uint64_t>(kind) << kind_shift | size,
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

  /// For a reader that is behind the writer.
  void fetch_ahead() const { __builtin_prefetch(at(position_) + lookahead / 2); }

  /// Returns whether room was handed back to the writer.
  bool pop(const Record& record) {
    position_ += footprint(record.bytes.size());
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
