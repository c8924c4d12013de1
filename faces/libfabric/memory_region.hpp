#pragma once

#include <rdma/fi_domain.h>

#include "completion/counter.hpp"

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

  /// Returns 0 or a negative error.
  int expose_on(Endpoint& endpoint) const;
  void revoke_on(Endpoint& endpoint) const;

 private:
  using Object::Object;

  [[nodiscard]] bool exposed() const { return options_.readable || options_.writable; }

  MutableBytes memory_;
  Counter* counter_ = nullptr;
  RegionOptions options_;
};

}  // namespace sennit::provider
