// sennit-api-bench: Sennit through its C++ API.

#include "api/idle_peers.hpp"
#include "common/process_pair.hpp"
#include "common/report.hpp"
#include "measure/patterns/measure.hpp"
#include "measure/sennit_transport.hpp"
#include "support/error.hpp"

namespace bench {
namespace {

void run_side(const Side& side, const Options& options) {
  ApiTransport transport;
  const auto idle_peers =
      meet_idle_peers(transport, side, options.idle_peers, [] { return std::make_unique<ApiTransport>(); });
  transport.connect(side.control);
  greet(transport, side);
  report_each_size("link=" + std::string(transport.link()), side, options,
                   [&](const Work& work) { return measure(transport, side, work); });
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  return bench::exit_status_of([&] {
    const bench::Options options = bench::parse_options(
        argc, argv,
        {.description = "Measures Sennit's C++ API between two pinned processes on this host.",
         .has_idle_peers = true});
    bench::run_process_pair(options.timeout,
                            [&](const bench::Side& side) { bench::run_side(side, options); });
    return 0;
  });
}
