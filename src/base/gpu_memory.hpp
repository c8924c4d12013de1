#pragma once

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "sennit/operation.hpp"

namespace sennit::detail {

/// Reads or writes some GPU memory once, in order, through a bounded amount of the host's. Its copies run
/// while the caller works.
class GpuStream {
 public:
  virtual ~GpuStream() = default;

  virtual void read(MutableBytes into) noexcept = 0;
  virtual void write(Bytes from) noexcept = 0;
  /// After these the memory is not touched. Only the first sees to it that all that was written has landed.
  virtual void finish() noexcept = 0;
  virtual void stop() noexcept = 0;

  /// If so, what it has read means nothing.
  [[nodiscard]] bool failed() const { return failed_; }

 protected:
  bool failed_ = false;
};

inline Status failed_gpu_copy() {
  return {Errc::no_resources, "CUDA cannot copy the buffer; the log has its error"};
}

/// How another process on this host names some GPU memory.
struct GpuHandle {
  std::array<std::byte, 64> allocation;
  std::uint64_t offset;
  std::uint64_t process;  ///< Random. The process itself needs only the address.
  std::uint64_t address;
};

/// Memory that the CPU, and so the links, cannot touch. Any thread may call this. A call that copies returns
/// when that is done, and is false if it has failed.
class GpuMemory {
 public:
  struct Copy {
    std::byte* to;
    Bytes from;
  };
  struct Dmabuf {
    int descriptor;  ///< The caller is to close it.
    std::uint64_t offset;
  };

  [[nodiscard]] virtual bool holds(const void* address) const = 0;
  /// Before a buffer of the program's is used: waits for the driver's calls on it that only seemed to have
  /// ended. It skips the pieces that are on the host.
  template <typename Piece>
  void prepare(std::span<const Piece> pieces) {
    bool waits = true;
    for (const Piece piece : pieces) {
      if (!piece.empty() && holds(piece.data())) waits = prepare(piece.data(), waits);
    }
  }
  /// For memory that it holds. Returns `waits`, or false if the wait has run out.
  virtual bool prepare(const void* address, bool waits) = 0;
  virtual bool await_default_stream(const void* address) = 0;
  /// A number that no other allocation ever has. 0 unless the bytes lie in one.
  [[nodiscard]] virtual std::uint64_t allocation_of(Bytes bytes) const = 0;

  virtual bool read(std::byte* to, Bytes on_gpu) = 0;
  virtual bool write(std::byte* on_gpu, Bytes from) = 0;
  /// Has `change` work on a copy, which it then `writes` back or not. No other update comes between.
  virtual bool update(MutableBytes on_gpu, bool writes, const std::function<void(MutableBytes)>& change) = 0;
  /// Unless the pieces are `mixed`, all are on the GPU. Throws std::bad_alloc.
  virtual std::unique_ptr<GpuStream> open(std::vector<MutableBytes> pieces, bool mixed) = 0;

  // Without the host's memory. These three give nothing where the driver refuses.
  virtual std::optional<Dmabuf> export_dmabuf(Bytes bytes) = 0;
  virtual std::optional<GpuHandle> export_handle(Bytes bytes) = 0;
  /// For copies to the GPU that has `near`. Throws std::bad_alloc.
  virtual std::shared_ptr<const std::byte> import(const GpuHandle& handle, const void* near) = 0;
  /// Makes what a NIC has written there visible to a kernel that is running.
  virtual void flush(const void* address) = 0;
  virtual bool copy(std::span<const Copy> copies) = 0;

 protected:
  ~GpuMemory() = default;
};

}  // namespace sennit::detail
