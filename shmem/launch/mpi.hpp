#pragma once

// What can be learnt of an MPI in this process, by those of its calls that have the same ABI in every MPI and
// may be made at any time.

namespace sennit::shmem {

bool has_mpi_started();
/// The major version of the Open MPI that is loaded, or else of the one whose mpirun says so. Otherwise 0.
int open_mpi_version();

}  // namespace sennit::shmem
