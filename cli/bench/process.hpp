#pragma once

#include "support/child.hpp"

namespace cli {

/// A child that ends silently when a peer has gone. Its parent says so, once for all of its children.
class Measurer : public Child {
 public:
  explicit Measurer(const std::function<void()>& body);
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
