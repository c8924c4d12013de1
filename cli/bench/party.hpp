#pragma once

#include <cstddef>
#include <vector>

#include "bench/session.hpp"
#include "measure/sennit_transport.hpp"
#include "measure/side.hpp"

namespace cli {

/// One of the two processes, as the cases see it.
struct Party {
  bench::Side side;
  Session& session;
  bench::ApiTransport& transport;  ///< Connected to the other's.
  std::vector<std::size_t>
      cores;       ///< Those that it could use before it was pinned. A follower's is the last.
  double seconds;  ///< For each point.
};

/// For the endpoints that are measured. After a failure, closing one should not take long.
inline sennit::EndpointOptions measured_options() { return {.settings = {{"SENNIT_CLOSE_TIMEOUT", "1s"}}}; }

}  // namespace cli
