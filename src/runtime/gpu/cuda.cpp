#include "runtime/gpu/cuda.hpp"

#include <map>
#include <mutex>

#include "base/log.hpp"
#include "base/os/shared_library.hpp"
#include "base/settings/settings.hpp"
#include "sennit/gpu.hpp"

namespace sennit {
namespace detail {
namespace {

/// The driver's calls are declared here, so that building needs no CUDA. Each gives 0 for success.
class Cuda final : public GpuMemory {
 public:
  bool load() {
    SharedLibrary file("libcuda.so.1");
    file.find(attributes_, "cuPointerGetAttributes");
    file.find(retain_primary_, "cuDevicePrimaryCtxRetain");
    file.find(context_id_, "cuCtxGetId");
    file.find(push_, "cuCtxPushCurrent_v2");
    file.find(pop_, "cuCtxPopCurrent_v2");
    file.find(create_stream_, "cuStreamCreate");
    file.find(copy_, "cuMemcpyAsync");
    file.find(synchronize_, "cuStreamSynchronize");
    return file.failure().empty();
  }

  [[nodiscard]] bool holds(const void* address) const override {
    constexpr unsigned device_memory = 2;
    return attribute<unsigned>(memory_type, address) == device_memory;
  }
  bool read(std::byte* to, Bytes on_gpu) override { return copy(to, on_gpu, on_gpu.data()); }
  bool write(std::byte* on_gpu, Bytes from) override { return copy(on_gpu, from, on_gpu); }

 private:
  enum Attribute : int { owning_context = 1, memory_type = 2, device_ordinal = 9 };

  template <typename Value>
  Value attribute(Attribute which, const void* address) const {
    Value value{};
    void* place = &value;
    return attributes_(1, &which, &place, reinterpret_cast<std::uintptr_t>(address)) == 0 ? value : Value{};
  }

  bool copy(std::byte* to, Bytes from, const void* on_gpu) {
    if (from.empty()) return true;
    void* context = attribute<void*>(owning_context, on_gpu);
    // Memory from a pool belongs to no context.
    int error = context == nullptr ? find_primary(attribute<int>(device_ordinal, on_gpu), context) : 0;
    if (error == 0 && (error = push_(context)) == 0) {
      void* stream = nullptr;
      error = find_stream(context, stream);
      if (error == 0)
        error = copy_(reinterpret_cast<std::uintptr_t>(to), reinterpret_cast<std::uintptr_t>(from.data()),
                      from.size(), stream);
      if (error == 0) error = synchronize_(stream);
      pop_(&context);
    }
    if (error != 0)
      UserLog(log_level_from_environment())
          .warn("cannot copy {} bytes of GPU memory: CUDA error {}", from.size(), error);
    return error == 0;
  }

  int find_primary(int device, void*& context) try {
    const std::lock_guard lock(mutex_);
    void*& known = primaries_[device];
    const int error = known == nullptr ? retain_primary_(&known, device) : 0;
    context = known;
    return error;
  } catch (const std::bad_alloc&) {
    return out_of_memory;
  }

  /// The stream is non-blocking, since a kernel may be waiting for this copy.
  int find_stream(void* context, void*& stream) try {
    constexpr unsigned non_blocking = 1;
    unsigned long long id = 0;  // Unlike its address, it is new after a reset.
    if (const int error = context_id_(context, &id); error != 0) return error;
    const std::lock_guard lock(mutex_);
    void*& known = streams_[id];
    const int error = known == nullptr ? create_stream_(&known, non_blocking) : 0;
    stream = known;
    return error;
  } catch (const std::bad_alloc&) {
    return out_of_memory;
  }

  static constexpr int out_of_memory = 2;
  int (*attributes_)(unsigned, Attribute*, void**, std::uintptr_t) = nullptr;
  int (*retain_primary_)(void**, int) = nullptr;
  int (*context_id_)(void*, unsigned long long*) = nullptr;
  int (*push_)(void*) = nullptr;
  int (*pop_)(void**) = nullptr;
  int (*create_stream_)(void**, unsigned) = nullptr;
  int (*copy_)(std::uintptr_t, std::uintptr_t, std::size_t, void*) = nullptr;
  int (*synchronize_)(void*) = nullptr;
  std::mutex mutex_;
  std::map<int, void*> primaries_;
  std::map<unsigned long long, void*> streams_;
};

}  // namespace

GpuMemory* cuda_memory() {
  // Never destroyed, since endpoints may be closed by the destructors of other statics.
  static Cuda* const driver = new Cuda;
  static const bool loaded = driver->load();
  return loaded ? driver : nullptr;
}

}  // namespace detail

bool v1::takes_gpu_buffers() noexcept {
  static const bool takes = [] {
    const Result<detail::Settings> settings = detail::read_settings({});
    return settings && settings->gpu_buffers && detail::cuda_memory() != nullptr;
  }();
  return takes;
}

bool v1::is_gpu_memory(const void* address) noexcept {
  return takes_gpu_buffers() && detail::cuda_memory()->holds(address);
}

}  // namespace sennit
