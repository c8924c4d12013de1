#pragma once

#include "outcome.hpp"

namespace sennit::shmem {

Outcome set_lock(long* lock);
/// 0 if it has taken the lock.
int test_lock(long* lock, const char* routine);
Outcome clear_lock(long* lock);

}  // namespace sennit::shmem
