#pragma once

// The CUDA driver's calls are declared here, so that building needs no CUDA. Each gives 0 for success.
//
// What uses them is `noinline`, or the hot functions that are flattened would take it all in.

#include <cstring>
#include <map>
#include <mutex>

#include "base/gpu_memory.hpp"
#include "base/os/shared_memory.hpp"

namespace sennit::detail::cuda {

enum Attribute : int {
  owning_context = 1,
  memory_type = 2,
  sync_memops = 6,
  buffer_id = 7,
  device_ordinal = 9,
  range_start = 11,
};

enum class Way : bool { from_gpu, to_gpu };

struct IpcHandle {
  std::array<std::byte, 64> bytes;
};

/// The driver, and the pinned memory through which all staging goes.
///
/// A kernel may be waiting for one of these copies while the program waits for that kernel, inside the
/// driver. So they use a stream that waits for no other, and no pageable memory, and allocate nothing after
/// the first.
class Driver {
 public:
  static constexpr std::size_t chunk_size = 1 << 20;
  static constexpr std::size_t chunk_count = 32;

  /// While this lives, the thread has the context of some GPU memory, and its calls break no graph capture.
  class Scope {
   public:
    Scope(Driver& driver, const void* on_gpu);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

    /// These do nothing after a failure.
    void start_copy(void* to, Bytes from);
    /// Waits for all copies that have been started. Logs a failure.
    bool wait();
    /// Copies `host` through a chunk that is kept for copies which end within a call. `start` starts the
    /// GPU's copy to or from each part, in turn.
    template <typename Start>
    bool copy_now(MutableBytes host, Way way, Start start) {
      if (error != 0) return wait();
      const std::lock_guard lock(driver_.spare_mutex_);
      for (MutableBytes spare; !host.empty(); host = host.subspan(spare.size())) {
        spare = {driver_.pinned_.data(), std::min(chunk_size, host.size())};
        if (way == Way::to_gpu) std::memcpy(spare.data(), host.data(), spare.size());
        start(spare);
        if (!wait()) return false;
        if (way == Way::from_gpu) std::memcpy(host.data(), spare.data(), spare.size());
      }
      return true;
    }

    int error = 0;
    void* context = nullptr;
    unsigned long long context_id = 0;  ///< Unlike its address, it is new after a reset.

   private:
    Driver& driver_;
    void* stream_ = nullptr;
    int capture_mode_ = 2;  // Relaxed.
    bool pushed_ = false;
  };

  bool load();
  template <typename Value>
  Value attribute(Attribute which, const void* address) const {
    Value value{};
    void* place = &value;
    return get_attributes_(1, &which, &place, address) == 0 ? value : Value{};
  }

  /// Only after a Scope. Null if all are taken.
  std::byte* take_chunk();
  void give_chunk(std::byte* chunk);

  int (*set_attribute)(const void*, Attribute, const void*) = nullptr;
  int (*export_ipc)(IpcHandle*, const void*) = nullptr;
  int (*import_ipc)(void**, IpcHandle, unsigned) = nullptr;
  int (*close_ipc)(void*) = nullptr;
  int (*push)(void*) = nullptr;
  int (*export_range)(void*, const void*, std::size_t, int, unsigned long long) = nullptr;
  int (*context_id)(void*, unsigned long long*) = nullptr;
  int (*flush)(int, int) = nullptr;
  int (*get_flags)(unsigned*) = nullptr;
  int (*set_flags)(unsigned) = nullptr;  ///< Null before CUDA 12.1.
  int (*synchronize)(void*) = nullptr;
  int (*query)(void*) = nullptr;
  int (*is_capturing)(void*, int*) = nullptr;

 private:
  int find_primary(int device, void*& context);
  int find_stream(unsigned long long id, void*& stream);

  int (*get_attributes_)(unsigned, Attribute*, void**, const void*) = nullptr;
  int (*retain_primary_)(void**, int) = nullptr;
  int (*pop_)(void**) = nullptr;
  int (*exchange_capture_mode_)(int*) = nullptr;
  int (*create_stream_)(void**, unsigned) = nullptr;
  int (*register_)(void*, std::size_t, unsigned) = nullptr;
  int (*copy_)(void*, const void*, std::size_t, void*) = nullptr;

  std::mutex mutex_;
  std::mutex spare_mutex_;
  std::map<int, void*> primaries_;
  std::map<unsigned long long, void*> streams_;
  Mapping pinned_;  // Not the driver's, which a reset would free.
  std::vector<std::byte*> free_chunks_;
};

}  // namespace sennit::detail::cuda
