#pragma once

#include <sys/types.h>

#include <atomic>
#include <functional>

#include "runtime/gate.hpp"

namespace sennit::detail {

/// Runs `drain` if the process exits while this object lives. In a forked child it shuts the gate instead.
class ExitDrain {
 public:
  struct Exit {
    bool failing;  ///< Its status is not 0.
    /// The last to call note_user() is another live thread, which may be inside the endpoint.
    bool from_elsewhere;
  };

  /// With `late`, a successful exit runs it only after the program's own handlers and destructors.
  ExitDrain(Gate& gate, bool late, std::function<void(Exit)> drain);
  ExitDrain(const ExitDrain&) = delete;
  ExitDrain& operator=(const ExitDrain&) = delete;
  ~ExitDrain();

  void note_user() {
    thread_.store(this_thread(), std::memory_order_relaxed);
    if (!used_) [[unlikely]]
      get_ahead_of_destructors();
  }
  [[nodiscard]] bool in_forked_child() const;

 private:
  void get_ahead_of_destructors();
  static pid_t this_thread();
  static void run_all(int status, void* unused);
  [[gnu::destructor]] static void run_late();
  void run(bool failing) const;

  Gate& gate_;
  bool late_;
  std::function<void(Exit)> drain_;
  pid_t process_;
  std::atomic<pid_t> thread_{this_thread()};
  bool used_ = false;
};

}  // namespace sennit::detail
