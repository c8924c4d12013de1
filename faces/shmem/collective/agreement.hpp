#pragma once

#include "job.hpp"

namespace sennit::shmem {

/// Collective over the PEs that live, even if more die meanwhile. All get the same list of survivors, which
/// lacks at least those that had failed before. Each PE talks to every other.
std::vector<int> agree_on_survivors(Job& job);

/// Only once a failure is known here. Fails at once if one has not been acknowledged here, and on every PE if
/// it turns out not to be elsewhere.
Outcome sync_survivors(Job& job);

}  // namespace sennit::shmem
