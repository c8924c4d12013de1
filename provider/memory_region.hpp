#pragma once

#include <rdma/fi_domain.h>

#include "provider.hpp"

namespace sennit::provider {

/// Memory that every endpoint of the domain exposes. Local use needs no registration, and then this is a
/// token.
class MemoryRegion final : public Object<MemoryRegion, fid_mr, FI_CLASS_MR> {
 public:
  static int open(const std::shared_ptr<Shared>& domain, const fi_mr_attr& attributes, std::uint64_t flags,
                  fid_mr** region);

  int bind(::fid* other, std::uint64_t flags);
  int control(int command, void* argument);
  void detach();

  Status expose_on(Endpoint& endpoint) const;

 private:
  using Object::Object;

  MutableBytes memory_;
  RegionOptions options_;
};

}  // namespace sennit::provider
