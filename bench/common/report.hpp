#pragma once

#include <string>

#include "common/options.hpp"
#include "common/timing.hpp"

namespace bench {

/// Prints the result as one line of key=value words, the first of which are `identity`.
void report(const std::string& identity, const Options& options, const Timing& timing);

}  // namespace bench
