#pragma once

#include <atomic>
#include <cstdint>

#include "base/os/shared_memory.hpp"

namespace sennit::detail::shm {

/// The first page of a ring. Each busy word has two cache lines to itself, since CPUs prefetch pairs.
struct RingControl {
  alignas(128) std::atomic<std::uint64_t> start;  ///< The position of the first record.
  std::atomic<std::uint32_t> pulls_denied;        ///< The reader may not read the writer's memory. Set once.
  std::atomic<std::uint32_t> writer_closed;  ///< It has left in good order, perhaps with no room to say so.
  alignas(128) std::atomic<std::uint32_t> reader_asleep;  ///< The writer clears it, and rings.
  alignas(128) std::atomic<std::uint32_t> writer_asleep;  ///< The reader clears it, and rings.
  alignas(128) std::atomic<std::uint64_t> tail;           ///< Room is free up to here. Moves in batches.
  alignas(128) std::atomic<std::uint64_t> consumed;       ///< The reader's exact position. Read it seldom.
};

/// A ring's memory. Its records are mapped twice in a row, so none has to wrap.
class RingMemory {
 public:
  /// `capacity` is a power of two.
  static Result<Fd> create(std::size_t capacity);
  /// Refuses, with `protocol_error`, a file that is not a ring or that its maker could shrink.
  static Result<RingMemory> map(const Fd& file);

  [[nodiscard]] RingControl& control() const { return *reinterpret_cast<RingControl*>(mapping_.data()); }
  [[nodiscard]] std::byte* records() const { return records_; }
  [[nodiscard]] std::size_t capacity() const { return capacity_; }

 private:
  RingMemory(Mapping mapping, std::size_t page, std::size_t capacity)
      : mapping_(std::move(mapping)), records_(mapping_.data() + page), capacity_(capacity) {}

  Mapping mapping_;
  std::byte* records_;
  std::size_t capacity_;
};

}  // namespace sennit::detail::shm
