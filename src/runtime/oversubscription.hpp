#pragma once

#include <algorithm>

#include "base/clock.hpp"

namespace sennit::detail {

/// What a thread's yields have shown of the other processes that want its core.
class Oversubscription {
 public:
  /// Longer than a context switch takes, and shorter than one there and back.
  static constexpr Duration yield_to_somebody = 2us;

  explicit Oversubscription(Duration most_patience) : most_patience_(most_patience) {}

  [[nodiscard]] bool present() const { return yields_left_ > 0; }

  /// Whether a thread that last found work at `last_work` has spun for long enough to yield again.
  [[nodiscard]] bool has_waited(Time now, Time last_work) const {
    return now - std::max(last_work, last_yield_) >= patience_;
  }

  void note_yield(Time start, Time end) {
    const Duration cost = end - start;
    yields_left_ = cost >= yield_to_somebody ? yields_remembered : std::max(yields_left_ - 1, 0);
    last_yield_ = end;
    // A process that computes keeps the core for a whole time slice, so spin briefly first for a peer on
    // another core. Ranks that share a core add this spin to each other's yields, so it must stay small.
    patience_ = std::min(cost / 128, most_patience_);
  }

  /// A thread that has stopped yielding learns nothing more, so what it knew lapses.
  void age(Time now) {
    if (now - last_yield_ > time_remembered) yields_left_ = 0;
  }

 private:
  static constexpr int yields_remembered = 4;  // The scheduler does not switch at every yield.
  static constexpr Duration time_remembered = 1ms;

  Duration most_patience_;
  int yields_left_ = 0;
  Time last_yield_{};
  Duration patience_{};
};

}  // namespace sennit::detail
