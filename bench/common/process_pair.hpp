#pragma once

#include <functional>

#include "common/cache_line.hpp"
#include "common/control.hpp"

namespace bench {

/// What each of the two processes is given.
struct Side {
  bool leader;  ///< The leader sends first, keeps the time and prints the result.
  const Control& control;
  CacheLinePingPong cache_line;
};

/// Runs `body` in two new processes, pinned to the first two cores that this one may use. This process
/// sleeps as their watchdog: if either fails, or `timeout` seconds pass, it ends both and throws.
void run_process_pair(unsigned timeout, const std::function<void(Side&)>& body);

}  // namespace bench
