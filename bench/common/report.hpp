#pragma once

#include <functional>
#include <string>

#include "common/options.hpp"
#include "measure/measurement.hpp"

namespace bench {

/// Calls `measure` for each size. The leader prints each result as one line of key=value words, the first of
/// which are `identity`.
void report_each_size(const std::string& identity, const Side& side, const Options& options,
                      const std::function<Measurement(const Work&)>& measure);

}  // namespace bench
