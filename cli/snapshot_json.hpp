#pragma once

#include <sennit/snapshot.hpp>

#include "support/printing.hpp"

namespace cli {

Json json_of(const std::vector<sennit::LinkState>& links);
Json json_of(const sennit::Snapshot& snapshot);

}  // namespace cli
