#pragma once

// OpenSHMEM's collectives, as the endpoint's.

#include "memory/access.hpp"

namespace sennit::shmem {

Outcome sync(const Team& team);
Outcome barrier(const Team& team);
/// After failures that have been acknowledged, these two go on among the survivors.
Outcome sync_all();
Outcome barrier_all();

Outcome broadcast(const Team& team, void* dest, const void* source, std::size_t size, int root,
                  bool at_root_too);
Outcome collect(const Team& team, void* dest, const void* source, std::size_t size);
Outcome collect_equal(const Team& team, void* dest, const void* source, std::size_t size);
/// `each` describes what goes to one member.
Outcome all_to_all(const Team& team, const Strided& each);

Outcome all_reduce(const Team& team, void* dest, const void* source, std::size_t size, Reduction reduction);
Outcome scan(const Team& team, void* dest, const void* source, std::size_t size, DataType type,
             Collective::Kind kind);

}  // namespace sennit::shmem
