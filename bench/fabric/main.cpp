// sennit-fabric-bench: any provider, through the public libfabric API alone.

#include "common/error.hpp"
#include "common/measure.hpp"
#include "common/report.hpp"
#include "fabric/endpoint.hpp"
#include "fabric/provider.hpp"

namespace bench {
namespace {

void run_side(Side& side, const Options& options) {
  // libfabric is first called here, after the fork, so that the processes share none of its state.
  const Info info = find_provider(options.subject);
  if (options.size > info->ep_attr->max_msg_size) {
    throw std::runtime_error("the provider's messages hold at most " +
                             std::to_string(info->ep_attr->max_msg_size) + " bytes: give a smaller --size");
  }
  FabricEndpoint endpoint(*info, side.control);
  const Timing timing = measure(endpoint, side, options);
  if (!side.leader) return;
  report(std::string("provider=") + info->fabric_attr->prov_name + " libfabric=" + library_version(), options,
         timing);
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
         .subjects = {}});
    bench::run_process_pair(options.timeout, [&](bench::Side& side) { bench::run_side(side, options); });
    return 0;
  });
}
