#pragma once

#include <cstdint>

namespace sennit::sim {

struct Verdict {
  std::uint64_t fingerprint = 0;
  std::uint64_t short_sends = 0;
};

/// Generates a program that finishes in the model, and runs it on engines over a simulated network. Throws
/// BrokenPromise unless it finishes there too, with the same statuses and bytes.
Verdict run_job(std::uint64_t seed, bool verbose);

}  // namespace sennit::sim
