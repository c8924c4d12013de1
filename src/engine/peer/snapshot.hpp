#pragma once

#include "engine/receive/receiver.hpp"
#include "sennit/snapshot.hpp"

namespace sennit::detail {

/// The engine's part of a snapshot: the peers, and what waits for what. Throws std::bad_alloc.
Snapshot take_snapshot(const Channels& channels, const Receiver& receiver);

}  // namespace sennit::detail
