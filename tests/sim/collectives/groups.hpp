#pragma once

#include <cstdint>

namespace sennit::sim {

/// Random collectives among 1 to 70 members on random hosts, some of which die or cancel, and then shrink.
/// Returns a fingerprint of the run. Throws BrokenPromise.
std::uint64_t run_collectives(std::uint64_t seed, bool verbose);

/// Checks that a short all-reduce takes a logarithmic number of rounds and connections, and prints them.
void measure_all_reduce(std::size_t members, std::size_t per_host);

}  // namespace sennit::sim
