#pragma once

#include "job.hpp"

namespace sennit::shmem {

/// A GPU's memory, or the host's in its place. All that it gives out lasts as long as it does, and is zeroed.
class DeviceMemory {
 public:
  /// How another process on this host names the heap.
  struct Handle {
    using Memory = std::array<std::byte, 64>;
    Memory memory;
    std::array<char, 32> bus_id;
  };

  enum class Kind : std::uint8_t { memory = 0, registers = 4, read_only = 8 };  // As CUDA's flags.

  virtual ~DeviceMemory() = default;

  /// Peers reach it under device_key.
  virtual Result<Segment> make_heap(std::size_t size, Handle& handle) = 0;
  /// Null if that cannot be done.
  virtual std::byte* map_heap(int pe, const Handle& handle) = 0;
  virtual bool has_atomics_on(const Handle& /*handle*/) { return true; }
  /// Waits for the kernels, and undoes map_heap() and show(). All must have done this before any heap goes.
  virtual void unmap() {}

  virtual Result<std::byte*> on_device(std::size_t size) = 0;
  /// The device's address for something of the host's, or null.
  template <typename T>
  T* show(std::span<T> objects, Kind kind = Kind::memory) {
    return reinterpret_cast<T*>(show_bytes(std::as_bytes(objects), kind));
  }

  virtual Status write(void* on_device, Bytes bytes) = 0;
  virtual Status clear(void* on_device, std::size_t size) = 0;

 private:
  virtual std::byte* show_bytes(Bytes bytes, Kind kind) = 0;
};

/// In the calling thread's current context.
Result<std::unique_ptr<DeviceMemory>> open_cuda_memory(Job& job);
std::unique_ptr<DeviceMemory> open_host_memory(Job& job);

}  // namespace sennit::shmem
