#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "measure/pages.hpp"

namespace bench {

/// A counter with one writer, on a cache line of its own.
struct alignas(kNoFalseSharing) Counter {
  void publish(std::uint64_t count) { value.store(count, std::memory_order_release); }
  void await(std::uint64_t count) const {
    // No pause instruction: it would add up to its own length to every crossing.
    while (value.load(std::memory_order_acquire) < count) {
    }
  }

  std::atomic<std::uint64_t> value;
};

/// Ping-pong with one cache line in each direction: the least that a message between two cores can cost.
class CacheLinePingPong {
 public:
  using Lines = std::array<Counter, 2>;

  CacheLinePingPong(Lines& lines, bool leader)
      : mine_(lines[leader ? 0 : 1]), theirs_(lines[leader ? 1 : 0]), leader_(leader) {}

  /// Both processes call this with the same count.
  void round_trips(std::uint64_t count);

  /// The nanoseconds that one crossing takes just now, which tells how far apart the cores are. Both
  /// processes call this.
  [[nodiscard]] double probe();

 private:
  Counter& mine_;
  const Counter& theirs_;
  bool leader_;
  std::uint64_t done_ = 0;
};

}  // namespace bench
