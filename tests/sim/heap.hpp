#pragma once

#include <utility>

#include "sim/dice.hpp"

namespace sennit::sim {

/// The memory of one simulated process. The global operator new charges it, and refuses now and then.
struct Heap {
  /// While one lives, allocations are this heap's. With none, they are the simulator's own.
  class Scope {
   public:
    explicit Scope(Heap* heap = nullptr) : outer_(std::exchange(current, heap)) {}
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() { current = outer_; }

   private:
    Heap* outer_;
  };

  static inline Heap* current = nullptr;

  Dice dice;
  std::size_t odds_of_refusal = 0;
  bool has_refused = false;
  std::size_t bytes = 0;
};

}  // namespace sennit::sim
