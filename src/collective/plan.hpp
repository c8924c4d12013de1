#pragma once

#include "collective/schedule.hpp"

namespace sennit::detail {

inline bool is_varying(const Collective& what) {
  return what.varying || !what.source_blocks.empty() || !what.result_blocks.empty();
}

/// Checks the user's collective, and writes this member's part in it. Throws std::bad_alloc.
Status plan(Schedule& schedule, const Topology& topology, const Collective& what);

/// What the members' collectives must have in common. It travels with each message.
std::uint32_t signature_of(const Collective& what);

}  // namespace sennit::detail
