#pragma once

// How the processes of a host share out its NICs.

#include <sched.h>

#include <filesystem>

#include "base/os/fd.hpp"
#include "link/verbs/ports.hpp"

namespace sennit::detail::verbs {

/// The NUMA distance from a device, by its folder in sysfs, to the nearest of `cpus`. 0 if that is not known.
int numa_distance(const std::filesystem::path& device, const cpu_set_t& cpus,
                  const std::filesystem::path& nodes = "/sys/devices/system/node");

/// Of the first ports that are as good and as near as each other, brings the one that the fewest endpoints of
/// this host have taken to the front. This endpoint counts for as long as the result is open.
Fd spread(std::vector<Choice>& ports);

}  // namespace sennit::detail::verbs
