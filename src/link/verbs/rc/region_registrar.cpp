#include "link/verbs/rc/region_registrar.hpp"

namespace sennit::detail::verbs {
namespace {

struct VerbsRegion final : MemoryRegion {
  std::shared_ptr<Device> device;
  Owned<ibv_mr> region;
};

}  // namespace

RegionRegistrar::RegionRegistrar(std::shared_ptr<Device> device, const Settings& settings, Log& log)
    : device_(std::move(device)),
      log_(log),
      atomics_(device_->limits.atomic_cap != IBV_ATOMIC_NONE &&
               settings.rc_atomics.value_or(device_->limits.atomic_cap == IBV_ATOMIC_GLOB)) {}

std::unique_ptr<MemoryRegion> RegionRegistrar::register_region(MutableBytes memory, const Terms& terms) {
  const bool atomics = atomics_ && terms.readable && terms.writable;
  const int access = IBV_ACCESS_LOCAL_WRITE | (terms.readable ? IBV_ACCESS_REMOTE_READ : 0) |
                     (terms.writable ? IBV_ACCESS_REMOTE_WRITE : 0) |
                     (atomics ? IBV_ACCESS_REMOTE_ATOMIC : 0);
  auto made = std::make_unique<VerbsRegion>();
  made->device = device_;
  std::uint64_t address = 0;
  made->region = device_->register_for_peers(memory, access, address);
  if (made->region != nullptr) {
    made->remote_key = {address, made->region->rkey, atomics ? 1U : 0U};
  } else {
    log_.info("{}; peers' operations on it will need this endpoint's progress",
              verbs_failure("register allocated memory").message());
  }
  return made;
}

}  // namespace sennit::detail::verbs
