// The driver's calls are declared here, so that building needs no CUDA. Each gives 0 for success.

#include <fmt/format.h>
#include <unistd.h>

#include <cstring>
#include <functional>
#include <set>

#include "device/memory.hpp"
#include "library.hpp"

namespace sennit::shmem {
namespace {

/// CUDA knows only the GPUs that are visible to this process, and NVML all of the host's.
bool have_atomics_by_nvml(const char* own_bus_id, const char* other_bus_id) {
  constexpr int atomics = 3;
  int (*start)() = nullptr;
  int (*find)(const char*, void**) = nullptr;
  int (*between)(void*, void*, int, int*) = nullptr;
  int (*end)() = nullptr;
  Library nvml("libnvidia-ml.so.1");
  nvml.find(start, "nvmlInit_v2")
      .find(find, "nvmlDeviceGetHandleByPciBusId_v2")
      .find(between, "nvmlDeviceGetP2PStatus")
      .find(end, "nvmlShutdown");
  if (!nvml.failure.empty() || start() != 0) return false;
  void* own = nullptr;
  void* other = nullptr;
  int obstacle = -1;
  const bool known = find(own_bus_id, &own) == 0 && find(other_bus_id, &other) == 0 &&
                     between(own, other, atomics, &obstacle) == 0;
  end();
  return known && obstacle == 0;
}

class CudaMemory final : public DeviceMemory {
 public:
  explicit CudaMemory(Job& job) : job_(job) {}
  CudaMemory(const CudaMemory&) = delete;
  CudaMemory& operator=(const CudaMemory&) = delete;

  ~CudaMemory() override {
    if (exposed_) (void)job_.endpoint.revoke(device_key);
    if (!enter()) return;
    unmap();
    for (; !undo_.empty(); undo_.pop_back()) undo_.back()();
    pop_(&context_);
  }

  Status open() {
    if (!takes_gpu_buffers())
      return {Errc::no_resources, "it needs a driver for CUDA 12 or later, and SENNIT_GPU_BUFFERS=on"};
    Library cuda("libcuda.so.1");
    int (*current)(void**) = nullptr;
    cuda.find(current, "cuCtxGetCurrent").find(push_, "cuCtxPushCurrent_v2").find(pop_, "cuCtxPopCurrent_v2");
    cuda.find(synchronize_, "cuCtxSynchronize").find(describe_, "cuGetErrorString");
    cuda.find(allocate_, "cuMemAlloc_v2").find(free_, "cuMemFree_v2");
    cuda.find(context_id_, "cuCtxGetId");
    cuda.find(register_, "cuMemHostRegister_v2").find(unregister_, "cuMemHostUnregister");
    cuda.find(device_address_, "cuMemHostGetDevicePointer_v2");
    cuda.find(export_, "cuIpcGetMemHandle")
        .find(import_, "cuIpcOpenMemHandle_v2")
        .find(close_, "cuIpcCloseMemHandle");
    cuda.find(create_stream_, "cuStreamCreate")
        .find(destroy_stream_, "cuStreamDestroy_v2")
        .find(await_, "cuStreamSynchronize");
    cuda.find(copy_, "cuMemcpyAsync").find(fill_, "cuMemsetD8Async");
    int (*current_device)(int*) = nullptr;
    cuda.find(current_device, "cuCtxGetDevice")
        .find(bus_id_, "cuDeviceGetPCIBusId")
        .find(device_at_, "cuDeviceGetByPCIBusId")
        .find(between_, "cuDeviceGetP2PAttribute");
    if (!cuda.failure.empty()) return {Errc::no_resources, cuda.failure};
    if (current(&context_) != 0 || context_ == nullptr || current_device(&device_) != 0 ||
        context_id_(context_, &id_) != 0)
      return {Errc::invalid_argument, "this thread has no CUDA context; call cudaSetDevice first"};
    constexpr unsigned non_blocking = 1;
    return undone_by(check(create_stream_(&stream_, non_blocking), "create a stream"),
                     [this] { destroy_stream_(stream_); });
  }

  Result<Segment> make_heap(std::size_t size, Handle& handle) override {
    // An exported allocation shows all of its last 2 MiB, so no other may lie there.
    const Result<std::byte*> heap = on_device((size + (2 << 20) - 1) & -std::size_t{2 << 20});
    if (!heap) return heap.status();
    if (export_(&handle.memory, *heap) != 0 ||
        bus_id_(handle.bus_id.data(), sizeof handle.bus_id, device_) != 0)
      handle = {};
    own_bus_id_ = handle.bus_id;
    const Result<Key> key = job_.endpoint.expose({*heap, size}, {.key = device_key});
    if (!key) return key.status();
    exposed_ = true;
    return Segment{{*heap, size}, device_key, true};
  }

  std::byte* map_heap(int /*pe*/, const Handle& handle) override {
    constexpr unsigned with_peer_access = 1;
    void* heap = nullptr;
    if (handle.bus_id[0] == 0 || import_(&heap, handle.memory, with_peer_access) != 0) return nullptr;
    imported_.push_back(heap);
    return static_cast<std::byte*>(heap);
  }

  /// Two GPUs that only PCIe joins have none.
  bool has_atomics_on(const Handle& handle) override {
    constexpr int native_atomics = 3;
    int theirs = 0;
    int supported = 0;
    if (device_at_(&theirs, handle.bus_id.data()) != 0)
      return have_atomics_by_nvml(own_bus_id_.data(), handle.bus_id.data());
    return theirs == device_ ||
           (between_(&supported, native_atomics, device_, theirs) == 0 && supported != 0);
  }

  void unmap() override {
    if (!enter()) return;
    synchronize_();
    for (void* heap : std::exchange(imported_, {})) close_(heap);
    for (std::byte* start : std::exchange(shown_, {})) unregister_(start);
    pop_(&context_);
  }

  Result<std::byte*> on_device(std::size_t size) override {
    void* memory = nullptr;
    Status status = check(allocate_(&memory, size), "allocate GPU memory");
    if (undone_by(status, [this, memory] { free_(memory); })) status = clear(memory, size);
    if (!status) return status;
    return static_cast<std::byte*>(memory);
  }

  /// What is shown twice lies within one page.
  std::byte* show_bytes(Bytes bytes, Kind kind) override {
    constexpr unsigned portable_and_mapped = 3;
    const auto page_size = static_cast<std::size_t>(getpagesize());
    const std::size_t within = reinterpret_cast<std::uintptr_t>(bytes.data()) % page_size;
    std::byte* const start = const_cast<std::byte*>(bytes.data()) - within;
    const std::size_t size = (within + bytes.size() + page_size - 1) / page_size * page_size;
    if (!shown_.contains(start) &&
        register_(start, size, portable_and_mapped | static_cast<unsigned>(kind)) != 0)
      return nullptr;
    shown_.insert(start);
    void* seen = nullptr;
    return device_address_(&seen, start, 0) == 0 ? static_cast<std::byte*>(seen) + within : nullptr;
  }

  Status write(void* on_device, Bytes bytes) override {
    return in_stream([&] { return copy_(on_device, bytes.data(), bytes.size(), stream_); });
  }
  Status clear(void* on_device, std::size_t size) override {
    return in_stream([&] { return fill_(on_device, 0, size, stream_); });
  }

 private:
  /// Pushes the context, unless a reset or the exit has taken all that it had. Its addresses may be others'
  /// by now.
  bool enter() {
    unsigned long long id = 0;
    return context_ != nullptr && context_id_(context_, &id) == 0 && id == id_ && push_(context_) == 0;
  }

  Status check(int error, std::string_view doing) const {
    const char* why = nullptr;
    if (error == 0) return {};
    return {Errc::no_resources,
            fmt::format("CUDA cannot {}: {}", doing, describe_(error, &why) == 0 ? why : "an unknown error")};
  }

  Status undone_by(Status status, std::function<void()> undo) {
    if (status) undo_.push_back(std::move(undo));
    return status;
  }

  template <typename Work>
  Status in_stream(Work work) {
    if (!enter()) return {Errc::no_resources, "the CUDA context has been reset"};
    int error = work();
    if (error == 0) error = await_(stream_);
    void* popped = nullptr;
    pop_(&popped);
    return check(error, "write to GPU memory");
  }

  Job& job_;
  void* context_ = nullptr;
  void* stream_ = nullptr;
  int device_ = 0;
  unsigned long long id_ = 0;
  decltype(Handle::bus_id) own_bus_id_{};
  std::vector<void*> imported_;
  std::set<std::byte*> shown_;
  bool exposed_ = false;
  std::vector<std::function<void()>> undo_;

  int (*push_)(void*) = nullptr;
  int (*pop_)(void**) = nullptr;
  int (*synchronize_)() = nullptr;
  int (*describe_)(int, const char**) = nullptr;
  int (*allocate_)(void**, std::size_t) = nullptr;
  int (*free_)(void*) = nullptr;
  int (*context_id_)(void*, unsigned long long*) = nullptr;
  int (*register_)(void*, std::size_t, unsigned) = nullptr;
  int (*unregister_)(void*) = nullptr;
  int (*device_address_)(void**, void*, unsigned) = nullptr;
  int (*export_)(Handle::Memory*, void*) = nullptr;
  int (*import_)(void**, Handle::Memory, unsigned) = nullptr;
  int (*bus_id_)(char*, int, int) = nullptr;
  int (*device_at_)(int*, const char*) = nullptr;
  int (*between_)(int*, int, int, int) = nullptr;
  int (*close_)(void*) = nullptr;
  int (*create_stream_)(void**, unsigned) = nullptr;
  int (*destroy_stream_)(void*) = nullptr;
  int (*await_)(void*) = nullptr;
  int (*copy_)(void*, const void*, std::size_t, void*) = nullptr;
  int (*fill_)(void*, unsigned char, std::size_t, void*) = nullptr;
};

}  // namespace

Result<std::unique_ptr<DeviceMemory>> open_cuda_memory(Job& job) {
  auto memory = std::make_unique<CudaMemory>(job);
  if (Status opened = memory->open(); !opened) return opened;
  return std::unique_ptr<DeviceMemory>(std::move(memory));
}

}  // namespace sennit::shmem
