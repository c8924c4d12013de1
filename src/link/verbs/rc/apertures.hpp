#pragma once

#include "base/log.hpp"
#include "link/errand.hpp"
#include "link/verbs/device.hpp"

namespace sennit::detail::verbs {

/// Opens allocated memory to peers' NICs.
class Apertures {
 public:
  Apertures(std::shared_ptr<Device> device, const Settings& settings, Log& log);

  /// Throws std::bad_alloc.
  std::unique_ptr<Opening> open(MutableBytes memory, const Terms& terms);

 private:
  std::shared_ptr<Device> device_;
  Log& log_;
  bool atomics_;
};

}  // namespace sennit::detail::verbs
