#pragma once

#include <cstdint>

namespace sennit::sim {

/// Runs the reliable-datagram layer between one host and up to 32 others, through a switch that drops,
/// repeats and reorders. Throws BrokenPromise. Returns a number that sums up the run.
std::uint64_t run_datagrams(std::uint64_t seed, bool verbose);
/// The same for 256 hosts that send to one at once. They must repeat under 5% of their datagrams.
std::uint64_t run_incast(std::uint64_t seed, bool verbose);

}  // namespace sennit::sim
