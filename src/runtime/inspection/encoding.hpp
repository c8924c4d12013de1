#pragma once

// A snapshot as it passes between processes, which may have different releases of Sennit.

#include "sennit/snapshot.hpp"

namespace sennit::detail {

/// Both throw std::bad_alloc.
std::vector<std::byte> encode(const Snapshot& snapshot);
Result<Snapshot> decode_snapshot(Bytes bytes);

}  // namespace sennit::detail
