#pragma once

#include <array>
#include <cstdint>

#include "base/os/shared_memory.hpp"
#include "base/prefetch.hpp"
#include "link/link.hpp"

namespace sennit::detail::shm {

/// The slots through which an endpoint sends long frames and slices to all of its local peers. Ring records
/// name a slot, which is free again once the last of them has been consumed.
///
/// Slots are used in rotation, and there are more than a core's own cache holds: a slot that has moved to the
/// shared cache costs half as much to overwrite.
class BouncePool {
 public:
  /// Room for one slice, or for bounced frames whose bodies add up to as much.
  static constexpr std::size_t slot_size = most_bulk + 1024;
  static constexpr std::size_t slots = 48;
  static constexpr std::size_t size = slots * slot_size;
  /// So that one peer that has stopped leaves some for the others.
  static constexpr std::size_t slots_per_peer = 32;

  static constexpr std::size_t longest_prefetched = 4096 + cache_line;

  /// The body of a ring record whose frame lies in the bounce pool.
  struct FrameRef {
    std::uint32_t offset;
    std::uint32_t size;
  };

  /// The same for a slice, which has a slot to itself.
  struct SliceRef {
    Slice slice;
    std::uint32_t slot;
    std::uint32_t size;
  };

  /// A queue of slots, each with the ring position that frees it.
  class SlotQueue {
   public:
    struct Entry {
      std::uint64_t end;
      std::uint32_t slot;
    };

    [[nodiscard]] std::size_t size() const { return tail_ - head_; }
    [[nodiscard]] const Entry& front() const { return slots_[head_ % slots]; }
    Entry& back() { return slots_[(tail_ - 1) % slots]; }
    void push(Entry entry) { slots_[tail_++ % slots] = entry; }
    Entry pop() { return slots_[head_++ % slots]; }

   private:
    std::array<Entry, slots> slots_{};
    std::size_t head_ = 0;
    std::size_t tail_ = 0;
  };

  /// Allocates the memory on first use. False if the system has refused it.
  bool open();
  [[nodiscard]] const Fd& file() const { return file_; }
  [[nodiscard]] std::byte* at(std::uint32_t slot) const { return memory_.data() + slot * slot_size; }

  SlotQueue free;

 private:
  Fd file_;
  Mapping memory_;
  bool tried_ = false;
};

}  // namespace sennit::detail::shm
