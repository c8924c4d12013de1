#include "common/report.hpp"

#include <iostream>

namespace bench {
namespace {

struct Figure {
  double value;
  const char* unit;
};

Figure figure_of(const Options& options, double seconds_per_step) {
  if (options.which == Case::latency) return {seconds_per_step / 2 * 1e9, "ns"};
  const double messages_per_second = kWindow / seconds_per_step;
  if (options.which == Case::rate) return {messages_per_second / 1e6, "M/s"};
  return {messages_per_second * static_cast<double>(options.size) / 1e9, "GB/s"};
}

}  // namespace

void report(const std::string& identity, const Options& options, const Timing& timing) {
  const Figure figure = figure_of(options, timing.seconds_per_step);
  std::cout << identity << " case=" << name_of(options.which) << " size=" << options.size
            << " value=" << figure.value << " unit=" << figure.unit << " steps=" << timing.steps
            << " line_before_ns=" << timing.line_before_ns << " line_after_ns=" << timing.line_after_ns
            << " core_share=" << timing.core_share << std::endl;
}

}  // namespace bench
