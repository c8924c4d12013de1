#pragma once

#include <atomic>
#include <cstdint>

namespace sennit::detail {

/// Recognizes the `brk` heap and the main thread's stack, which hold most small buffers and never GPU memory.
/// That spares those buffers a call to the CUDA driver.
class HostMemory {
 public:
  /// It knows nothing if /proc cannot be read. Throws std::bad_alloc.
  void survey();
  /// Catches up with the heap's growth.
  void refresh();

  [[nodiscard]] bool surely_holds(const void* pointer) const {
    const auto address = reinterpret_cast<std::uintptr_t>(pointer);
    return address - heap_start_ < heap_size_.load(std::memory_order_relaxed) ||
           address - stack_start_ < stack_size_;
  }

 private:
  std::uintptr_t heap_start_ = 0;
  std::atomic<std::uintptr_t> heap_size_ = 0;
  std::uintptr_t stack_start_ = 0;
  std::uintptr_t stack_size_ = 0;
};

}  // namespace sennit::detail
