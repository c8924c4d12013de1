#pragma once

#include <atomic>

#include "sennit/active.hpp"

namespace sennit::shmem {

struct Job;

/// Flushes the output, and waits briefly for it to be read. When a job ends badly, MPICH's launcher drops
/// whatever is still in the PEs' pipes.
void hand_over_output();

/// Ends every PE of the job.
class Ending {
 public:
  explicit Ending(Job& job) : job_(job) {}
  /// Comes before the rest.
  Status start();

  [[nodiscard]] bool is_announced() const { return announced_.load(); }
  /// Has all flush their output, and not take each other's going for a failure.
  void announce(int status);
  [[noreturn]] void abort(int status);

 private:
  /// Returns false if a PE that lives may not have heard.
  bool tell_all(HandlerId handler);

  Job& job_;
  std::atomic<bool> announced_{false};
  std::atomic<bool> own_{false};  // This PE has announced it.
  std::atomic<int> status_{0};
};

}  // namespace sennit::shmem
