#pragma once

#include "base/log.hpp"
#include "link/errand.hpp"
#include "link/verbs/device.hpp"

namespace sennit::detail::verbs {

/// Opens allocated memory to peers' NICs.
///
/// A NIC reuses keys and the kernel reuses addresses, so each region is given addresses of its own. A late
/// errand for a region that has gone can then never land in a newer one.
class Apertures {
 public:
  Apertures(std::shared_ptr<Device> device, const Settings& settings, Log& log);

  /// Throws std::bad_alloc.
  std::unique_ptr<Opening> open(MutableBytes memory, const Terms& terms);

 private:
  std::shared_ptr<Device> device_;
  Log& log_;
  bool atomics_;
  std::uint64_t next_address_;
};

}  // namespace sennit::detail::verbs
