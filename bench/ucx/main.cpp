// sennit-ucx-bench: UCX, through UCP. UCX_TLS chooses the transports.

#include "common/process_pair.hpp"
#include "common/report.hpp"
#include "measure/patterns/measure.hpp"
#include "support/error.hpp"
#include "ucx/window.hpp"

int main(int argc, char** argv) {
  return bench::exit_status_of([&] {
    const bench::Options options = bench::parse_options(
        argc, argv, {.description = "Measures UCX between two pinned processes on this host."});
    bench::run_process_pair(options.timeout, [&](const bench::Side& side) {
      bench::UcxWorker worker(options.work.which, side.control);
      report_each_size(std::string("library=ucx-") + ucp_get_version_string(), side, options,
                       [&](const bench::Work& work) { return measure(worker, side, work); });
    });
    return 0;
  });
}
