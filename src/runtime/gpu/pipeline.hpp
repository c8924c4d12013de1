#pragma once

#include "runtime/gpu/driver.hpp"

namespace sennit::detail::cuda {

/// Has the GPU fill or empty one chunk while the caller works on another. If there are none to spare, each
/// call makes its own copies and waits for them.
class Pipeline final : public GpuStream {
 public:
  /// `on_host` has a flag for each piece, or is empty if all are on the GPU. At least one is.
  Pipeline(Driver& driver, std::vector<MutableBytes> pieces, std::vector<bool> on_host);
  [[gnu::noinline]] ~Pipeline() override { stop(); }

  void read(MutableBytes into) noexcept override;
  void write(Bytes from) noexcept override;
  void finish() noexcept override;
  void stop() noexcept override;

 private:
  bool has_chunks();
  MutableBytes start_copies(Driver::Scope& scope, MutableBytes host, Way way);
  void copy_now(MutableBytes host, Way way);
  void flush();

  Driver& driver_;
  std::vector<MutableBytes> pieces_;  // What no copy has been started for, from `next_` on.
  std::vector<bool> on_host_;
  std::size_t next_ = 0;
  const void* on_gpu_;
  std::array<std::byte*, 2> chunks_{};  // The caller's, and the GPU's.
  MutableBytes ready_;                  // Of the caller's: what is left to read, or what has been written.
  MutableBytes coming_;
  bool chose_ = false;
  bool written_ = false;
};

}  // namespace sennit::detail::cuda
