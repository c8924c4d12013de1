#pragma once

#include "sennit/operation.hpp"

namespace sennit::detail {

/// Memory that the CPU, and so the links, cannot touch. Any thread may call this.
class GpuMemory {
 public:
  [[nodiscard]] virtual bool holds(const void* address) const = 0;
  /// These return when the copy is done, and are false if it has failed.
  virtual bool read(std::byte* to, Bytes on_gpu) = 0;
  virtual bool write(std::byte* on_gpu, Bytes from) = 0;

 protected:
  ~GpuMemory() = default;
};

}  // namespace sennit::detail
