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

/// Makes progress until `done` holds, or until `obstacle` gives a failure.
template <typename Done, typename Obstacle>
Outcome spin_until(Job& job, Done done, Obstacle obstacle) {
  // A neighbour's store comes sooner than a poll would return.
  const int looks = job.shared.size > 1 ? 24 : 1;
  for (Clock::time_point start{};;) {
    for (int look = 0; look < looks; ++look) {
      if (done()) return {};
      relax();
    }
    job.progress();
    if (done()) return {};
    // What a PE did before it failed has arrived by now.
    if (const Outcome clear = obstacle(); !clear) return done() ? Outcome() : clear;
    const Clock::time_point now = Clock::now();
    if (start == Clock::time_point{}) start = now;
    back_off(job, now - start);
  }
}

/// For a wait that any PE could end.
template <typename Done>
Outcome spin_until(Job& job, Done done) {
  return spin_until(job, done, [&] { return job.failures.unacknowledged(); });
}

}  // namespace sennit::shmem
