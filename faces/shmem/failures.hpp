#pragma once

#include <mutex>

#include "collective/team.hpp"
#include "sennit/active.hpp"
#include "thread.hpp"

namespace sennit::shmem {

struct Job;

inline constexpr HandlerId failure_handler{0};
inline constexpr HandlerId ending_handler{1};
inline constexpr HandlerId exit_handler{2};

/// Which PEs have failed. Each PE watches those a power of two away, and passes on to them what it learns, so
/// all come to know without all being connected. Any thread may call this.
class Failures {
 public:
  explicit Failures(Job& job) : job_(job) {}
  Status start();
  /// Comes before the endpoint closes.
  void stop() { lookout_.stop(); }

  /// Returns the failure.
  Outcome note(int pe, Errc how);
  /// From now on a PE that closes has finalized, for all that is known.
  void expect_departures() { leaving_ = true; }

  [[nodiscard]] std::size_t count() const { return count_.load(std::memory_order_acquire); }
  [[nodiscard]] bool any() const { return count() > 0; }
  [[nodiscard]] bool any_unacknowledged() const { return count_.load() > acknowledged_.load(); }
  /// These are successes if there is none. The first counts a PE that has finalized too.
  Outcome of(int pe) const;
  Outcome within(const Team& team) const;
  /// The latest, unless it is among the first `seen`.
  Outcome since(std::size_t seen) const;
  Outcome unacknowledged() const { return since(acknowledged_); }

  /// The earliest first. It only grows.
  std::vector<int> known() const;
  /// Those at the front of known().
  void acknowledge(std::size_t count);

 private:
  std::vector<int> neighbours() const;
  /// With the mutex.
  Outcome fate_of(int pe) const { return outcome_of(fates_[static_cast<std::size_t>(pe)], pe); }

  Job& job_;
  mutable std::mutex mutex_;  // Never held over a call of the endpoint's, whose handlers take it.
  std::vector<Errc> fates_;
  std::vector<int> failed_;
  std::atomic<std::size_t> count_{0};
  std::atomic<std::size_t> acknowledged_{0};
  std::atomic<bool> leaving_{false};
  Timer lookout_;
};

}  // namespace sennit::shmem
