#pragma once

#include "bench/party.hpp"

namespace cli {

/// The median seconds from a send between two fresh endpoints to its short answer. Both processes call this.
double time_first_message(const Party& party, std::size_t size);

}  // namespace cli
