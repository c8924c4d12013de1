// sennit-mpich-bench and sennit-openmpi-bench: an MPI, on whichever transport its launcher is told to use.

#include "common/report.hpp"
#include "measure/patterns/measure.hpp"
#include "mpi/rank_pair.hpp"
#include "mpi/transport.hpp"

namespace bench {
namespace {

void run_side(const Side& side, const Options& options) {
  BlockingMpi blocking;
  NonblockingMpi nonblocking(most_pending(options.work));
  report_each_size(mpi_identity(), side, options, [&](const Work& work) {
    return work.which == Case::latency ? measure(blocking, side, work) : measure(nonblocking, side, work);
  });
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  const bench::Options options = bench::parse_options(
      argc, argv,
      {.description = "Measures an MPI between two ranks, which it pins. Start it with mpiexec -n 2."});
  bench::run_rank(options.timeout, [&] {
    bench::run_rank_pair([&](const bench::Side& side) { bench::run_side(side, options); });
  });
}
