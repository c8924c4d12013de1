#pragma once

// What `sennit doctor` looks at. `timeout` is for each step of a trial.

#include <sennit/operation.hpp>

#include "support/findings.hpp"

namespace cli {

Findings check_system();
Findings check_settings();
Findings check_namespaces();
Findings check_descriptors();
Findings check_cross_reads(sennit::Duration timeout);

/// Adds a check for the interfaces, and one for each link.
void check_links(sennit::Duration timeout, Report& report);
/// With the limit on locked memory.
Findings check_rdma();
Findings check_cuda(sennit::Duration timeout);

Findings check_libfabrics(sennit::Duration timeout);
Findings check_mpis(sennit::Duration timeout);
/// Replays the request of adios2, mpich or openmpi against every provider.
Findings check_request(const std::string& client, sennit::Duration timeout);

}  // namespace cli
