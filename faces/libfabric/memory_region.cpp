#include "memory_region.hpp"

#include <sys/uio.h>

#include <cstring>

#include "endpoint.hpp"

namespace sennit::provider {

int MemoryRegion::open(const std::shared_ptr<Shared>& domain, const fi_mr_attr& attributes,
                       std::uint64_t flags, fid_mr** region) {
  if (attributes.iov_count > 1)
    return refuse(FI_EINVAL, "a region has one piece, not {}", attributes.iov_count);
  if ((flags & ~(FI_RMA_EVENT | FI_HMEM_DEVICE_ONLY)) != 0)
    return refuse(FI_EBADFLAGS, "fi_mr_reg: flags {:#x} are not supported", flags);
  if (domain->gpu_buffers && attributes.iface != FI_HMEM_SYSTEM && attributes.iface != FI_HMEM_CUDA)
    return refuse(FI_ENOSYS, "the only device memory that is supported is CUDA's");
  const iovec memory = attributes.iov_count == 1 ? *attributes.mr_iov : iovec{};
  std::unique_ptr<MemoryRegion> it(new MemoryRegion(domain, attributes.context));
  it->key = domain->provider_keys
                ? std::uniform_int_distribution<std::uint64_t>(0, FI_KEY_NOTAVAIL - 1)(domain->random)
                : attributes.requested_key;
  it->memory_ = {static_cast<std::byte*>(memory.iov_base), memory.iov_len};
  it->options_ = {.readable = (attributes.access & FI_REMOTE_READ) != 0,
                  .writable = (attributes.access & FI_REMOTE_WRITE) != 0,
                  .key = Key{it->key},
                  .base = domain->virtual_addresses ? reinterpret_cast<std::uintptr_t>(memory.iov_base)
                                                    : attributes.offset};
  if (it->exposed()) {
    if (!domain->regions.emplace(it->key, it.get()).second) {
      return refuse(FI_ENOKEY, "fi_mr_reg: key {} is in use in this domain", it->key);
    }
    for (Endpoint* endpoint : domain->endpoints) {
      if (const int error = it->expose_on(*endpoint)) {
        it->detach();
        return error;
      }
    }
  }
  *region = it.release();
  return 0;
}

int MemoryRegion::expose_on(Endpoint& endpoint) const {
  if (const int error = counter_ != nullptr ? endpoint.adopt(*counter_) : 0) return error;
  return -error_of(endpoint.expose(memory_, options_).code());
}

void MemoryRegion::revoke_on(Endpoint& endpoint) const {
  (void)endpoint.core().revoke(Key{key});
  if (counter_ != nullptr) endpoint.disown(*counter_);
}

void MemoryRegion::detach() {
  if (!exposed()) return;
  shared().regions.erase(key);
  for (Endpoint* endpoint : shared().endpoints) revoke_on(*endpoint);
  if (counter_ != nullptr) --counter_->regions;
}

int MemoryRegion::bind(::fid* other, std::uint64_t flags) {
  // It is on every endpoint already.
  if (Endpoint::from(other) != nullptr) return 0;
  Counter* counter = Counter::from(other);
  if (counter == nullptr || flags != FI_REMOTE_WRITE || counter_ != nullptr)
    return refuse(FI_EINVAL, "a region takes endpoints, and one counter with FI_REMOTE_WRITE");
  if (!exposed()) return 0;
  for (Endpoint* endpoint : shared().endpoints) revoke_on(*endpoint);
  counter_ = counter;
  ++counter->regions;
  options_.changes = &counter->counts;
  for (Endpoint* endpoint : shared().endpoints) {
    if (const int error = expose_on(*endpoint)) return error;
  }
  return 0;
}

int MemoryRegion::control(int command, void* argument) {
  if (command != FI_GET_RAW_MR) return command == FI_ENABLE || command == FI_REFRESH ? 0 : -FI_ENOSYS;
  const auto& raw = *static_cast<struct fi_mr_raw_attr*>(argument);
  if (raw.flags != 0) return refuse(FI_EBADFLAGS, "fi_mr_raw_attr supports no flags");
  if (std::exchange(*raw.key_size, sizeof key) < sizeof key) return -FI_ETOOSMALL;
  std::memcpy(raw.raw_key, &key, sizeof key);
  *raw.base_addr = options_.base;
  return 0;
}

}  // namespace sennit::provider
