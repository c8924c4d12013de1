#include "memory_region.hpp"

#include <sys/uio.h>

#include "endpoint.hpp"

namespace sennit::provider {

int MemoryRegion::open(const std::shared_ptr<Shared>& domain, const fi_mr_attr& attributes,
                       std::uint64_t flags, fid_mr** region) {
  if (attributes.iov_count > 1)
    return refuse(FI_EINVAL, "a region has one piece, not {}", attributes.iov_count);
  if ((flags & ~FI_RMA_EVENT) != 0)
    return refuse(FI_EBADFLAGS, "fi_mr_reg: flags {:#x} are not supported", flags);
  const iovec memory = attributes.iov_count == 1 ? *attributes.mr_iov : iovec{};
  std::unique_ptr<MemoryRegion> it(new MemoryRegion(domain, attributes.context));
  it->key = domain->provider_keys ? ++domain->last_key : attributes.requested_key;
  it->memory_ = {static_cast<std::byte*>(memory.iov_base), memory.iov_len};
  it->options_ = {.readable = (attributes.access & FI_REMOTE_READ) != 0,
                  .writable = (attributes.access & FI_REMOTE_WRITE) != 0,
                  .key = Key{it->key},
                  .base = domain->virtual_addresses ? reinterpret_cast<std::uintptr_t>(memory.iov_base)
                                                    : attributes.offset};
  if (it->options_.readable || it->options_.writable) {
    if (!domain->regions.emplace(it->key, it.get()).second) {
      return refuse(FI_ENOKEY, "fi_mr_reg: key {} is in use in this domain", it->key);
    }
    for (Endpoint* endpoint : domain->endpoints) {
      if (const Status exposed = it->expose_on(*endpoint); !exposed) {
        it->detach();
        return -error_of(exposed.code());
      }
    }
  }
  *region = it.release();
  return 0;
}

Status MemoryRegion::expose_on(Endpoint& endpoint) const { return endpoint.expose(memory_, options_); }

void MemoryRegion::detach() {
  if (!options_.readable && !options_.writable) return;
  shared().regions.erase(key);
  for (Endpoint* endpoint : shared().endpoints) (void)endpoint->core().revoke(Key{key});
}

int MemoryRegion::bind(::fid* other, std::uint64_t /*flags*/) {
  // It is on every endpoint already.
  if (Endpoint::from(other) != nullptr) return 0;
  return refuse(FI_ENOSYS, "a region takes no counter; bind one to the endpoint with FI_REMOTE_WRITE");
}

int MemoryRegion::control(int command, void* /*argument*/) {
  return command == FI_ENABLE || command == FI_REFRESH ? 0 : -FI_ENOSYS;
}

}  // namespace sennit::provider
