#include "link/verbs/rc/registrar.hpp"

namespace sennit::detail::verbs {
namespace {

/// One that has failed is kept too, and not tried again.
struct Registration {
  std::shared_ptr<Device> device;
  Owned<ibv_mr> region;
};

struct VerbsRegion final : MemoryRegion {
  std::array<std::pair<Registration, RemoteKey>, max_ports> by_port;
};

}  // namespace

Registrar::Registrar(std::shared_ptr<Device> device, const Settings& settings, Log& log)
    : device_(std::move(device)),
      log_(log),
      allowed_(settings.rc_pull && ibv().is_fork_initialized() != IBV_FORK_DISABLED),
      atomics_(device_->limits.atomic_cap != IBV_ATOMIC_NONE &&
               settings.rc_atomics.value_or(device_->limits.atomic_cap == IBV_ATOMIC_GLOB)) {
  if (settings.rc_pull && !allowed_)
    log_.info("regions will be copied: on this kernel a fork could corrupt them unless RDMAV_FORK_SAFE=1");
}

std::shared_ptr<const ibv_mr> Registrar::for_reads(RegisteredMemory& memory) {
  if (!allowed_) return nullptr;
  memory.registrations.resize(max_ports);
  std::shared_ptr<void>& kept = memory.registrations[device_->place];
  if (kept == nullptr) {
    auto made = std::make_shared<Registration>();
    // With the right to write, the kernel pins the process's own pages, and not ones that a store would
    // replace.
    constexpr int access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ;
    *made = {device_, device_->register_memory(memory.bytes, access, memory.gpu)};
    if (made->region == nullptr)
      log_.info("{}; its bytes will be copied", verbs_failure("register a region").message());
    kept = std::move(made);
  }
  return {kept, static_cast<Registration*>(kept.get())->region.get()};
}

void Registrar::for_peers(MutableBytes memory, const Terms& terms, std::unique_ptr<MemoryRegion>& region) {
  if (region == nullptr) region = std::make_unique<VerbsRegion>();
  auto& [kept, key] = static_cast<VerbsRegion&>(*region).by_port[device_->place];
  if (kept.device == nullptr) {
    const bool atomics = atomics_ && terms.readable && terms.writable;
    const int access = IBV_ACCESS_LOCAL_WRITE | (terms.readable ? IBV_ACCESS_REMOTE_READ : 0) |
                       (terms.writable ? IBV_ACCESS_REMOTE_WRITE : 0) |
                       (atomics ? IBV_ACCESS_REMOTE_ATOMIC : 0);
    std::uint64_t address = 0;
    kept = {device_, device_->register_for_peers(memory, access, address)};
    if (kept.region != nullptr) {
      key = {address, kept.region->rkey, atomics, device_->place};
    } else {
      log_.info("{}; peers' operations on it will need this endpoint's progress",
                verbs_failure("register allocated memory").message());
    }
  }
  region->remote_key = key;
}

}  // namespace sennit::detail::verbs
