#pragma once

#include <functional>

#include "measure/side.hpp"

namespace bench {

/// Runs `body` in two new processes, pinned to the first two cores that this one may use. This process
/// sleeps as their watchdog: if either fails, or `timeout` seconds pass, it ends both and throws.
void run_process_pair(unsigned timeout, const std::function<void(Side&)>& body);

}  // namespace bench
