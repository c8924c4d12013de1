#pragma once

#include <sennit/snapshot.hpp>

#include "printing.hpp"

namespace cli {

Json json_of(const std::vector<sennit::LinkState>& links);
Json json_of(const sennit::Snapshot& snapshot);

}  // namespace cli
