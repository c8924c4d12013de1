#pragma once

// Which NICs a host has, and how its processes share them out.

#include <sched.h>

#include <filesystem>
#include <span>
#include <vector>

#include "base/os/fd.hpp"

namespace sennit::detail {

/// The libfabric providers for the NICs that verbs does not serve, or not well, in the order in which to try
/// them.
std::vector<std::string> providers_for_nics(const std::filesystem::path& classes = "/sys/class");

/// Those on which this thread may run.
cpu_set_t own_cpus();

/// The NUMA distance from a PCI device, by its folder in sysfs, to the nearest of `cpus`. 0 if that is not
/// known.
int numa_distance(const std::filesystem::path& device, const cpu_set_t& cpus = own_cpus(),
                  const std::filesystem::path& nodes = "/sys/devices/system/node");

/// An endpoint counts as a user of its port for as long as this lives.
struct Seat {
  std::size_t port = 0;
  Fd holder{};
};
/// At whichever of these ports has the fewest users on this host.
Seat take_seat(std::span<const std::string> ports);

}  // namespace sennit::detail
