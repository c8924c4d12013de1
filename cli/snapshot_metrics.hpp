#pragma once

#include <span>
#include <string>

#include "sennit/snapshot.hpp"

namespace cli {

/// The snapshots of one process's endpoints, in Prometheus's text format.
std::string metrics_of(int pid, std::span<const sennit::Snapshot> snapshots);

}  // namespace cli
