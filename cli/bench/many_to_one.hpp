#pragma once

#include "bench/party.hpp"

namespace cli {

/// The messages a second that the follower takes in from processes that the leader forks. Both call this.
double rate_from_many(const Party& party, std::size_t senders);

}  // namespace cli
