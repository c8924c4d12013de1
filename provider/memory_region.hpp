#pragma once

#include <rdma/fi_domain.h>

#include "provider.hpp"

namespace sennit::provider {

/// Messages need no registration, but programs written for providers that do may register anyway.
class MemoryRegion final : public Object<MemoryRegion, fid_mr, FI_CLASS_MR> {
 public:
  static fi_ops_mr registration;

 private:
  using Object::Object;
  static int open(std::uint64_t access, std::uint64_t key, fid_mr** region, void* context);
};

}  // namespace sennit::provider
