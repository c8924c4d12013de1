#pragma once

#include <sys/types.h>

#include <functional>

#include "support/failure.hpp"

namespace cli {

/// A forked process that outlives neither this object nor its parent.
class Child {
 public:
  explicit Child(const std::function<void()>& body);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  [[nodiscard]] bool has_ended() const;
  /// Waits for its end. Call it once.
  Exit join();

 private:
  pid_t pid_;
};

}  // namespace cli
