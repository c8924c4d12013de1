#pragma once

#include <sys/types.h>

#include <functional>

namespace cli {

/// A forked process that outlives neither this object nor its parent.
class Child {
 public:
  explicit Child(const std::function<void()>& body);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  /// Waits for its end, and says whether it succeeded.
  [[nodiscard]] bool join();

 private:
  pid_t pid_;
};

/// While it exists, ends the process with a message once `seconds` have passed. The timed loops read no
/// clock, and to Sennit a stopped peer is not an error.
class Watchdog {
 public:
  explicit Watchdog(double seconds);
  Watchdog(const Watchdog&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;
  ~Watchdog();
};

}  // namespace cli
