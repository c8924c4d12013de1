#pragma once

#include <array>
#include <cstdint>

#include "base/shared_memory.hpp"
#include "link/link.hpp"

namespace sennit::detail::shm {

/// The slots through which an endpoint streams large messages to all of its local peers. A ring record
/// names the slot, which is free again once that record has been consumed.
///
/// Slots are used in rotation, and there are more than a core's own cache holds: a slot that has sunk to the
/// shared cache is half as dear to overwrite.
class Depot {
 public:
  static constexpr std::size_t slot_size = 32 << 10;
  static constexpr std::size_t slots = 48;
  static constexpr std::size_t size = slots * slot_size;
  /// So that one peer that has stopped leaves some for the others.
  static constexpr std::size_t slots_per_peer = 32;

  /// The body of a ring record.
  struct Ticket {
    Slice slice;
    std::uint32_t slot;
    std::uint32_t size;
  };

  /// A queue of slots, each with the ring position that frees it.
  class Loans {
   public:
    struct Loan {
      std::uint64_t end;
      std::uint32_t slot;
    };

    [[nodiscard]] std::size_t size() const { return tail_ - head_; }
    [[nodiscard]] const Loan& front() const { return loans_[head_ % slots]; }
    void push(Loan loan) { loans_[tail_++ % slots] = loan; }
    Loan pop() { return loans_[head_++ % slots]; }

   private:
    std::array<Loan, slots> loans_{};
    std::size_t head_ = 0;
    std::size_t tail_ = 0;
  };

  /// Allocates the memory on first use. False if the system has refused it.
  bool open();
  [[nodiscard]] const Fd& file() const { return file_; }
  [[nodiscard]] std::byte* at(std::uint32_t slot) const { return memory_.data() + slot * slot_size; }

  Loans free;

 private:
  Fd file_;
  Mapping memory_;
  bool tried_ = false;
};

}  // namespace sennit::detail::shm
