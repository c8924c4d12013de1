#include "memory_region.hpp"

namespace sennit::provider {

fi_ops_mr MemoryRegion::registration{
    .size = sizeof(fi_ops_mr),
    .reg = [](::fid*, const void*, std::size_t, std::uint64_t access, std::uint64_t, std::uint64_t requested,
              std::uint64_t, fid_mr** region,
              void* context) { return open(access, requested, region, context); },
    .regv = [](::fid*, const iovec*, std::size_t, std::uint64_t access, std::uint64_t,
               std::uint64_t requested, std::uint64_t, fid_mr** region,
               void* context) { return open(access, requested, region, context); },
    .regattr =
        [](::fid*, const fi_mr_attr* attributes, std::uint64_t, fid_mr** region) {
          return open(attributes->access, attributes->requested_key, region, attributes->context);
        }};

int MemoryRegion::open(std::uint64_t access, std::uint64_t key, fid_mr** region, void* context) {
  if ((access & (FI_REMOTE_READ | FI_REMOTE_WRITE)) != 0)
    return refuse(FI_ENOSYS, "fi_mr_reg: remote access is not supported");
  *region = new (std::nothrow) MemoryRegion(context);
  if (*region == nullptr) return -FI_ENOMEM;
  (*region)->key = key;
  return 0;
}

}  // namespace sennit::provider
