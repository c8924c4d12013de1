#pragma once

#include <rdma/fi_domain.h>

#include "provider.hpp"

namespace sennit::provider {

/// Nothing refers to it, so it closes even when the program has leaked what it opened, as MPICH needs.
class Fabric final : public Object<Fabric, fid_fabric, FI_CLASS_FABRIC> {
 public:
  static int open(fi_fabric_attr* attributes, fid_fabric** fabric, void* context);

 private:
  Fabric(std::uint32_t version, void* context);
  int open_domain(fi_info* info, fid_domain** domain, void* context);
  int open_domain_with(fi_info* info, fid_domain** domain, std::uint64_t flags, void* context);
};

}  // namespace sennit::provider
