#pragma once

#include <atomic>
#include <cstdint>

namespace sennit::detail {

/// Lets the progress thread work in the engine while the program makes no calls, at the cost to each
/// call of two plain stores and a load.
///
/// The thread raises `asked`, and the program's next call lowers it. If it is still raised much later and no
/// call is under way, the program is away. The thread then raises `taken`, which sends the next call to the
/// lock.
///
/// A call needs no fence between its store and its load: they can be seen out of order only while the store
/// is in a processor's buffer, and the thread waits a million times longer.
class Gate {
 public:
  enum Flag : std::uint8_t {
    shared = 1,  ///< Threads share the endpoint, so every call takes the lock.
    asked = 2,
    forked = 4,  ///< This is a child's copy of the endpoint, and every call is refused.
    gpu = 8,     ///< Buffers may be on a GPU.
    taken = 16,
  };

  /// One of the program's calls.
  class Visit {
   public:
    explicit Visit(Gate& gate) : gate_(gate) {
      gate.inside_.store(true, std::memory_order_relaxed);
      std::atomic_signal_fence(std::memory_order_seq_cst);
    }
    Visit(const Visit&) = delete;
    Visit& operator=(const Visit&) = delete;
    ~Visit() { gate_.inside_.store(false, std::memory_order_release); }

   private:
    Gate& gate_;
  };

  /// What a call may be doing for long.
  enum class Stay : std::uint8_t { none, waiting, in_handler };

  [[nodiscard]] unsigned flags() const { return flags_.load(std::memory_order_relaxed); }
  [[nodiscard]] bool has(Flag flag) const { return (flags() & flag) != 0; }
  void raise(Flag flag) { flags_.fetch_or(flag); }
  void lower(Flag flag) { flags_.fetch_and(static_cast<std::uint8_t>(~flag)); }

  /// For the program. False if the thread was first, or the call needs the lock anyway.
  bool answer() { return swap_asked(0); }
  /// For the thread. False if the program was first.
  bool take() { return swap_asked(asked | taken); }

  /// Returns the stay before. A handler's own calls end their visits, so the one around it is renewed here.
  Stay stay(Stay now) {
    inside_.store(true, std::memory_order_relaxed);
    const Stay before = stay_.load(std::memory_order_relaxed);
    stay_.store(now, std::memory_order_release);
    return before;
  }
  [[nodiscard]] bool waiting() const { return stay_.load(std::memory_order_acquire) == Stay::waiting; }
  [[nodiscard]] bool occupied() const {
    return stay_.load(std::memory_order_acquire) != Stay::none || inside_.load(std::memory_order_acquire);
  }

 private:
  bool swap_asked(unsigned with) {
    const unsigned kept = flags() & (with == 0 ? gpu : gpu | shared);
    auto expected = static_cast<std::uint8_t>(kept | asked);
    return flags_.compare_exchange_strong(expected, static_cast<std::uint8_t>(kept | with));
  }

  std::atomic<std::uint8_t> flags_{0};
  std::atomic<bool> inside_{false};
  std::atomic<Stay> stay_{Stay::none};
};

}  // namespace sennit::detail
