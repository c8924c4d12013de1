#pragma once

#include <sys/types.h>

#include <atomic>
#include <functional>

namespace sennit::detail {

/// Runs `drain` if the process exits while this object lives.
///
/// Not in a forked child, and not if another thread that is still running was the last to claim() it:
/// that thread could be inside the endpoint.
class ExitDrain {
 public:
  explicit ExitDrain(std::function<void()> drain);
  ExitDrain(const ExitDrain&) = delete;
  ExitDrain& operator=(const ExitDrain&) = delete;
  ~ExitDrain();

  /// Notes that the calling thread is the user now.
  void claim() { thread_.store(this_thread(), std::memory_order_relaxed); }
  /// The drain takes a lock of its own, and so is safe whoever the user is.
  void ignore_threads() { any_thread_ = true; }
  [[nodiscard]] bool in_forked_child() const;

 private:
  static pid_t this_thread();
  static void run_all();

  std::function<void()> drain_;
  pid_t process_;
  std::atomic<pid_t> thread_;
  std::atomic<bool> any_thread_{false};
};

}  // namespace sennit::detail
