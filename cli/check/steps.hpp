#pragma once

// What is tried on a route. Both ends take each step, and throw if it fails.

#include "measure/sennit_transport.hpp"
#include "measure/side.hpp"
#include "support/printing.hpp"

namespace cli {

struct End {
  bench::Side side;
  bench::ApiTransport& transport;  ///< Connected to the other's.
  double seconds;                  ///< For each figure.
};

struct Step {
  const char* name;
  const char* unit;  ///< Of its figure, or null for a promise.
  /// Only the leader's `value` means anything.
  Json (*take)(const End& end);
};

/// In order. A single port is given only the first two.
std::span<const Step> speed_steps();
/// The last ends the follower's process.
std::span<const Step> promise_steps();

}  // namespace cli
