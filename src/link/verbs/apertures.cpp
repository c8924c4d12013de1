#include "link/verbs/apertures.hpp"

namespace sennit::detail::verbs {
namespace {

/// The largest page. A region's addresses must agree with its memory's within one.
constexpr std::uint64_t address_unit = 1 << 30;

struct Enrolled final : Opening {
  std::shared_ptr<Device> device;
  Owned<ibv_mr> region;
};

}  // namespace

Apertures::Apertures(std::shared_ptr<Device> device, const Settings& settings, Log& log)
    : device_(std::move(device)),
      log_(log),
      atomics_(device_->limits.atomic_cap != IBV_ATOMIC_NONE &&
               settings.rc_atomics.value_or(device_->limits.atomic_cap == IBV_ATOMIC_GLOB)),
      next_address_(address_unit) {}

std::unique_ptr<Opening> Apertures::open(MutableBytes memory, const Terms& terms) {
  const bool atomics = atomics_ && terms.readable && terms.writable;
  const int access = IBV_ACCESS_LOCAL_WRITE | (terms.readable ? IBV_ACCESS_REMOTE_READ : 0) |
                     (terms.writable ? IBV_ACCESS_REMOTE_WRITE : 0) |
                     (atomics ? IBV_ACCESS_REMOTE_ATOMIC : 0);
  const std::uint64_t address =
      next_address_ + reinterpret_cast<std::uintptr_t>(memory.data()) % address_unit;
  next_address_ += (memory.size() / address_unit + 2) * address_unit;
  auto opening = std::make_unique<Enrolled>();
  opening->device = device_;
  opening->region.reset(
      (ibv().reg_mr_iova)(device_->domain.get(), memory.data(), memory.size(), address, access));
  if (opening->region != nullptr) {
    opening->aperture = {address, opening->region->rkey, atomics ? 1U : 0U};
  } else {
    log_.info("{}; peers' operations on it will need this endpoint's progress",
              verbs_failure("register allocated memory").message());
  }
  return opening;
}

}  // namespace sennit::detail::verbs
