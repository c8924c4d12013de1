#pragma once

// What a PE says when it has waited for long.

#include "outcome.hpp"
#include "thread.hpp"

namespace sennit::shmem {

inline constexpr const char* stall_setting = "SENNIT_STALL_WARNING";

Result<Duration> read_stall_warning();

/// Logs that a PE has waited `awaited`, such as "in a barrier for PE 3". A program that is merely unbalanced
/// waits in the same way again and again, so a process says each thing only once.
[[gnu::cold]] void report_stall(int pe, Duration waited, const std::string& awaited);

/// Follows one wait.
class Stall {
 public:
  Stall(int pe, Duration threshold) : pe_(pe), threshold_(threshold) {}

  /// Returns the time since the first call, and reports what `describe` says once that is too long.
  template <typename Describe>
  Duration check(Describe describe) {
    const Clock::time_point now = Clock::now();
    if (start_ == Clock::time_point{}) start_ = now;
    if (now - start_ > threshold_) [[unlikely]]
      report_stall(pe_, std::exchange(threshold_, forever), describe());
    return now - start_;
  }

 private:
  int pe_;
  Duration threshold_;
  Clock::time_point start_{};
};

/// For a wait inside code that cannot be interrupted. `pe` is -1 if it is not known yet.
Status call_with_stall_report(int pe, const std::string& awaited, const std::function<Status()>& call);

}  // namespace sennit::shmem
