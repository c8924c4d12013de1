#pragma once

// What can be learnt of an MPI in this process. The calls that it makes have the same ABI in every MPI, and
// are allowed at any time.

namespace sennit::shmem {

/// It looks in each loaded library, since Python loads its modules' libraries privately. Null if none has it.
void* find_loaded(const char* symbol);

bool has_mpi_started();
/// The major version of the Open MPI that is loaded, or 0.
int open_mpi_version();

}  // namespace sennit::shmem
