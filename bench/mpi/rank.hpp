#pragma once

// No result of an MPI call is checked: by default MPI ends the job on any error.

#define MPICH_SKIP_MPICXX
#define OMPI_SKIP_MPICXX
#include <mpi.h>

#include <unistd.h>

#include <string>

#include "support/error.hpp"

namespace bench {

inline int my_rank() {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return rank;
}

inline int rank_count() {
  int ranks = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  return ranks;
}

inline std::string mpi_identity() {
#ifdef MPICH_VERSION
  return "library=mpich-" MPICH_VERSION;
#else
  return "library=openmpi-" + std::to_string(OMPI_MAJOR_VERSION) + '.' + std::to_string(OMPI_MINOR_VERSION) +
         '.' + std::to_string(OMPI_RELEASE_VERSION);
#endif
}

/// Runs `body` as one rank, and ends the whole job if it throws or `timeout` seconds pass.
inline void run_rank(unsigned timeout, const auto& body) {
  alarm(timeout);
  MPI_Init(nullptr, nullptr);
  const int status = exit_status_of([&] {
    body();
    return 0;
  });
  if (status != 0) MPI_Abort(MPI_COMM_WORLD, status);
  MPI_Finalize();
}

}  // namespace bench
