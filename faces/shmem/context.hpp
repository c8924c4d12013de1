#pragma once

#include <mutex>

#include "collective/team.hpp"
#include "sennit/operation.hpp"

namespace sennit::shmem {

/// Operations that have been given to the endpoint, with this as their context. Only failures complete.
struct Batch {
  [[nodiscard]] std::uint64_t ends() const { return ended.succeeded.load() + ended.failed.load(); }
  /// Whether there has been a moment in this call at which all had ended.
  [[nodiscard]] bool has_ended() const {
    const std::uint64_t before = ends();
    return before == posted.load();
  }
  /// The options that make an operation one of these.
  template <typename Options>
  Options options() {
    Options chosen{.context = this, .quiet = true, .counter = &ended};
    // OpenSHMEM orders nothing behind a get but by waiting for it, and reports each failure at the quiet of
    // its own context. Puts and atomics to one peer stay in order regardless.
    if constexpr (requires { chosen.unordered; }) chosen.unordered = true;
    return chosen;
  }

  Counter ended;
  std::atomic<std::uint64_t> posted{0};
  // With the Job's lock.
  std::uint64_t failures_seen = 0;
  Outcome outcome;  ///< The first failure that has not been reported, if any.
  std::atomic<std::uint64_t> failures_reported{0};
};

}  // namespace sennit::shmem

struct shmem_ctx {
  shmem_ctx(shmem_team_t handle, const shmem_team& its) : team_handle(handle), team(its) {}

  shmem_team_t team_handle;
  const shmem_team& team;
  /// A quiet turns new operations to the other batch, so that other threads cannot keep it waiting.
  std::array<sennit::shmem::Batch, 2> batches;
  std::atomic<std::size_t> current{0};
  std::mutex quieting;
  /// Operations that have gone through the endpoint to a PE whose heap is mapped, so that a store could
  /// overtake them.
  std::atomic<std::uint64_t> mixed{0};
  std::atomic<std::uint64_t> mixed_drained{0};
  std::atomic<int> refused_pe{-1};  ///< A failed one that an operation has named since the last quiet.
};

namespace sennit::shmem {
using Context = shmem_ctx;
}
