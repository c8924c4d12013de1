#pragma once

#include "base/log.hpp"
#include "link/rdma_op.hpp"
#include "link/verbs/device.hpp"

namespace sennit::detail::verbs {

/// Registers the user's regions with one port, each once. Other memory is never registered: that takes longer
/// than copying it, and a cache could not see it being unmapped.
class Registrar {
 public:
  Registrar(std::shared_ptr<Device> device, const Settings& settings, Log& log);

  /// Whether the user's memory may be registered at all.
  [[nodiscard]] bool allowed() const { return allowed_; }
  /// For RDMA reads from it and into it. Null if that is not possible. These throw std::bad_alloc.
  std::shared_ptr<const ibv_mr> for_reads(RegisteredMemory& memory);
  /// For peers' operations on allocated memory. Sets the region's `remote_key`.
  void for_peers(MutableBytes memory, const Terms& terms, std::unique_ptr<MemoryRegion>& region);

 private:
  std::shared_ptr<Device> device_;
  Log& log_;
  bool allowed_;
  bool atomics_;
};

}  // namespace sennit::detail::verbs
