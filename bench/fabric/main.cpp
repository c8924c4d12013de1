// sennit-fabric-bench: any provider, through the public libfabric API alone.

#include "api/idle_peers.hpp"
#include "common/process_pair.hpp"
#include "common/report.hpp"
#include "fabric/provider.hpp"
#include "fabric/window.hpp"
#include "measure/patterns/measure.hpp"
#include "support/error.hpp"

namespace bench {
namespace {

void run_side(const Side& side, const Options& options) {
  // libfabric is first called here, after the fork, so that the processes share none of its state.
  const Info info = find_provider(options.subject, options.work.which);
  FabricEndpoint endpoint(*info, most_pending(options.work), options.idle_peers + 1);
  const auto idle_peers = meet_idle_peers(endpoint, side, options.idle_peers, [&] {
    return std::make_unique<FabricEndpoint>(*info, kWindow, 1);
  });
  endpoint.connect(side.control);
  const std::string identity =
      std::string("provider=") + info->fabric_attr->prov_name + " library=libfabric-" + library_version();
  report_each_size(identity, side, options, [&](const Work& work) {
    if (work.size > info->ep_attr->max_msg_size) {
      throw std::runtime_error("the provider's messages hold at most " +
                               std::to_string(info->ep_attr->max_msg_size) + " bytes: give a smaller --size");
    }
    return measure(endpoint, side, work);
  });
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  return bench::exit_status_of([&] {
    const bench::Options options = bench::parse_options(
        argc, argv,
        {.description = "Measures a libfabric provider between two pinned processes on this host.",
         .subject_name = "provider",
         .subject_help = "The provider's name, such as sennit, shm or tcp",
         .has_idle_peers = true});
    bench::run_process_pair(options.timeout,
                            [&](const bench::Side& side) { bench::run_side(side, options); });
    return 0;
  });
}
