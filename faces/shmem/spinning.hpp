#pragma once

// Waiting for a store, which wakes nobody.

#include "job.hpp"

namespace sennit::shmem {

inline void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

/// After `idle` without success: nothing at first, and then naps that add at most an eighth to the wait.
inline void back_off(Job& job, Duration idle, Duration longest_nap = 10ms) {
  if (idle > 1ms) job.rest(std::min(idle / 8, longest_nap));
}

/// Makes progress until `done` holds, or until `obstacle` gives a failure. `describe` is for report_stall().
template <typename Done, typename Obstacle, typename Describe>
Outcome spin_until(Job& job, Done done, Obstacle obstacle, Describe describe) {
  // A neighbour's store comes sooner than a poll would return.
  const int looks = job.shared.size > 1 ? 24 : 1;
  for (Stall stall = job.new_wait();;) {
    for (int look = 0; look < looks; ++look) {
      if (done()) return {};
      relax();
    }
    job.progress();
    if (done()) return {};
    // What a PE did before it failed has arrived by now.
    if (const Outcome clear = obstacle(); !clear) return done() ? Outcome() : clear;
    back_off(job, stall.check(describe));
  }
}

}  // namespace sennit::shmem
