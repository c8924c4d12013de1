#pragma once

// Starting and ending.

#include "outcome.hpp"

namespace sennit::shmem {

/// Through whatever launched this process. It does nothing if the library is running.
Outcome start(int thread_level);
int start_threaded(int requested, int* provided);
Outcome finish();
[[noreturn]] void exit_globally(int status);

}  // namespace sennit::shmem
