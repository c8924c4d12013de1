#pragma once

#include <functional>

#include "job.hpp"

namespace sennit::shmem {

/// Gives every PE each one's bytes, in order.
using Allgather = std::function<Status(Bytes mine, MutableBytes all)>;

/// If it is a failure to start, tells the user why.
Status explained(Status status);

/// Opens an endpoint, meets the other PEs, and sets `running`. A PE that fails still takes part in the
/// exchange, so that the others fail too and do not wait. A failure has been explained.
Status join(int me, int size, const Allgather& allgather);

}  // namespace sennit::shmem
