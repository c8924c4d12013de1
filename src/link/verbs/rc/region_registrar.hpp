#pragma once

#include "base/log.hpp"
#include "link/rdma_op.hpp"
#include "link/verbs/device.hpp"

namespace sennit::detail::verbs {

/// Opens allocated memory to peers' NICs.
class RegionRegistrar {
 public:
  RegionRegistrar(std::shared_ptr<Device> device, const Settings& settings, Log& log);

  /// Throws std::bad_alloc.
  std::unique_ptr<MemoryRegion> register_region(MutableBytes memory, const Terms& terms);

 private:
  std::shared_ptr<Device> device_;
  Log& log_;
  bool atomics_;
};

}  // namespace sennit::detail::verbs
