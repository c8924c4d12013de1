#include "common/report.hpp"

#include <iostream>

namespace bench {
namespace {

void report(const std::string& identity, const Work& work, const Measurement& result) {
  const Timing& timing = result.timing;
  std::cout << identity << " case=" << name_of(work.which) << " size=" << work.size
            << " value=" << result.value << " unit=" << result.unit;
  if (const auto& percentiles = result.percentiles) {
    std::cout << " median=" << percentiles->median << " p99=" << percentiles->p99
              << " p99.9=" << percentiles->p999;
  }
  std::cout << " steps=" << timing.steps << " line_before_ns=" << timing.line_before_ns
            << " line_after_ns=" << timing.line_after_ns << " core_share=" << timing.core_share << std::endl;
}

}  // namespace

void report_each_size(const std::string& identity, const Side& side, const Options& options,
                      const std::function<Measurement(const Work&)>& measure) {
  Work work = options.work;
  for (const std::size_t size : options.sizes) {
    work.size = size;
    const Measurement result = measure(work);
    if (side.leader) report(identity, work, result);
  }
}

}  // namespace bench
