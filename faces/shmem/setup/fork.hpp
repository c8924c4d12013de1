#pragma once

// A child made by fork() is no PE. It gets a copy of the symmetric heap, as it does of all other memory.

#include "job.hpp"

namespace sennit::shmem {

/// Call it before a job starts. It may be called again.
Status guard_against_fork();

/// Sets `running`, and waits for any fork that is reading the old job's heap.
void set_running(Job* job);
/// Any thread may ask this, at any time.
bool is_running();

}  // namespace sennit::shmem
