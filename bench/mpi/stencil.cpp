// sennit-mpich-stencil and sennit-openmpi-stencil: the step of a stencil code, for jobs with more ranks than
// cores. Each rank trades a halo with both neighbours in a ring, and then all add up a number.

#include <array>
#include <iostream>
#include <stdexcept>

#include "common/options.hpp"
#include "measure/buffers.hpp"
#include "measure/stopwatch.hpp"
#include "mpi/rank.hpp"

namespace bench {
namespace {

class Stencil {
 public:
  explicit Stencil(std::size_t size) : outgoing_(1, size), incoming_(neighbours_.size(), size) {
    outgoing_.fill(static_cast<std::uint64_t>(rank_));
  }

  /// Returns false on every rank once any has been told to stop.
  bool step(bool stop) {
    const auto size = static_cast<int>(outgoing_[0].size());
    std::array<MPI_Request, 4> requests{};
    std::array<MPI_Status, 4> statuses{};
    for (std::size_t way = 0; way < neighbours_.size(); ++way) {
      MPI_Irecv(incoming_[way].data(), size, MPI_BYTE, neighbours_[way], 0, MPI_COMM_WORLD, &requests[way]);
      MPI_Isend(outgoing_[0].data(), size, MPI_BYTE, neighbours_[way], 0, MPI_COMM_WORLD, &requests[2 + way]);
    }
    MPI_Waitall(requests.size(), requests.data(), statuses.data());
    int stoppers = stop ? 1 : 0;
    MPI_Allreduce(MPI_IN_PLACE, &stoppers, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    return stoppers == 0;
  }

  /// Returns the mean seconds of a step.
  double run_for(double seconds) {
    const Stopwatch watch;
    double steps = 1;
    while (step(watch.seconds() >= seconds)) ++steps;
    return watch.seconds() / steps;
  }

  void check() const {
    for (std::size_t way = 0; way < neighbours_.size(); ++way) {
      check_payload(incoming_[way], static_cast<std::uint64_t>(neighbours_[way]));
    }
  }

 private:
  int rank_ = my_rank();
  int ranks_ = rank_count();
  std::array<int, 2> neighbours_{(rank_ + 1) % ranks_, (rank_ + ranks_ - 1) % ranks_};
  Buffers outgoing_;
  Buffers incoming_;
};

void run_stencil(const Options& options) {
  if (options.work.which != Case::exchange) throw std::runtime_error("its only case is exchange");
  for (const std::size_t size : options.sizes) {
    Stencil stencil(size);
    stencil.step(false);
    stencil.run_for(options.work.seconds / 4);
    const double seconds = stencil.run_for(options.work.seconds);
    stencil.check();
    if (my_rank() != 0) continue;
    std::cout << mpi_identity() << " ranks=" << rank_count() << " case=exchange size=" << size
              << " value=" << seconds * 1e9 << " unit=ns" << std::endl;
  }
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  const bench::Options options = bench::parse_options(
      argc, argv,
      {.description = "Times a halo exchange and an allreduce among any number of unpinned ranks."});
  bench::run_rank(options.timeout, [&] { bench::run_stencil(options); });
}
