// Sets a device up for its kernels' calls.

#include <fmt/format.h>
#include <sys/mman.h>

#include "collective/collectives.hpp"
#include "collective/reductions.hpp"
#include "device/memory.hpp"
#include "device/proxy.hpp"
#include "memory/heap.hpp"

namespace sennit::shmem {
namespace {

using device::ring::Shared;
using device::ring::Target;
using device::ring::Workspace;

constexpr Outcome unwritable{SHMEMX_NO_RESOURCES, -1, "CUDA cannot write to GPU memory"};

struct Heap {
  DeviceMemory::Handle handle;
  std::uint64_t heap_size;  ///< 0 if it could not be made.
  std::uint64_t wants_ibgda;
};

/// What the device and the proxy share. It is not CUDA's, which a reset or the exit would free under the
/// proxy.
class Pages {
 public:
  explicit Pages(std::size_t size)
      : size_(size), start_(mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0)) {}
  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;
  ~Pages() {
    if (start_ != MAP_FAILED) munmap(start_, size_);
  }

  /// Empty if there is no memory.
  template <typename T>
  [[nodiscard]] std::span<T> as() const {
    return {static_cast<T*>(start_), start_ != MAP_FAILED ? size_ / sizeof(T) : 0};
  }

 private:
  std::size_t size_;
  void* start_;
};

class Service final : public DeviceService {
 public:
  explicit Service(Job& job) : job_(job), failed_(job.pes.size() * sizeof(std::uint32_t)) {}
  Service(const Service&) = delete;
  Service& operator=(const Service&) = delete;
  ~Service() override {
    proxy_.reset();
    if (memory_ != nullptr) memory_->unmap();
  }

  Outcome open(int kind, std::size_t heap_size) {
    Heap own{};
    const Status prepared = prepare(kind, heap_size, own);
    if (!prepared)
      log(LogLevel::error, fmt::format("shmemx_device_init on PE {}: {}", job_.me, prepared.message()));
    std::vector<Heap> heaps(job_.pes.size());
    if (const Outcome told = collect_equal(job_.world, heaps.data(), &own, sizeof own); !told) return told;
    for (int pe = 0; pe < job_.size; ++pe) {
      const std::uint64_t size = heaps[static_cast<std::size_t>(pe)].heap_size;
      if (size == 0)
        return {SHMEMX_NO_RESOURCES, pe, "a PE cannot set its device up; its own message says why"};
      if (size != heaps[0].heap_size) return invalid("the PEs have asked for heaps of different sizes", pe);
      if (heaps[static_cast<std::size_t>(pe)].wants_ibgda != heaps[0].wants_ibgda)
        return invalid("SENNIT_IBGDA must be the same for all PEs", pe);
    }
    int all_direct = map_heaps(heaps) ? 1 : 0;
    if (const Outcome told = reduce(job_.world, &all_direct, &all_direct, 1, ReduceOp::bit_and); !told)
      return told;
    state_.all_direct = all_direct != 0;
    if (own.wants_ibgda != 0 && !state_.all_direct) {
      if (const Outcome opened = nic_.emplace(job_, *memory_).open(state_, targets_, shared()); !opened)
        return opened;
    }
    if (!write_targets() || !memory_->write(handle, std::as_bytes(std::span(&state_, 1)))) return unwritable;
    job_.device_heap = heap_;
    allocator = Allocator(heap_.memory.first(heap_.memory.size() - sizeof(Workspace)));
    proxy_.emplace(job_, shared(), failed_.as<std::uint32_t>().data(), heap_.memory, nic_ ? &*nic_ : nullptr);
    return {};
  }

  void stop() override {
    proxy_->stop_device();
    memory_->unmap();
    must(drain(), "shmem_finalize");
    proxy_.reset();
  }

  Outcome drain() override {
    if (!proxy_) return {};
    const Outcome by_nic = nic_ ? nic_->drain() : Outcome();
    // The host's own link may still reach that PE. Unless a kernel has seen the loss, nothing else would tell
    // of it.
    const bool untold =
        !by_nic && std::atomic_ref(shared().error).exchange(static_cast<std::uint32_t>(by_nic.status)) == 0 &&
        job_.check(by_nic.pe);
    return untold ? Outcome{SHMEMX_NO_RESOURCES, by_nic.pe, by_nic.why} : proxy_->drain();
  }

  int error() {
    (void)drain();
    return static_cast<int>(std::atomic_ref(shared().error).load());
  }
  void on_acknowledged() override { proxy_->publish_failures(); }
  void stop_device() { proxy_->stop_device(); }

  Outcome clear_error() {
    (void)drain();
    std::atomic_ref(shared().error).store(0);
    return write_targets() ? Outcome() : unwritable;
  }

  Outcome clear(void* block, std::size_t size) {
    return memory_->clear(block, size) ? Outcome() : unwritable;
  }

  Allocator allocator;
  shmemx_device_t handle = nullptr;

 private:
  Shared& shared() { return shared_.as<Shared>()[0]; }

  template <typename T>
  static Status into(T*& pointer, const Result<std::byte*>& memory) {
    if (memory) pointer = reinterpret_cast<T*>(*memory);
    return memory.status();
  }

  Status prepare(int kind, std::size_t heap_size, Heap& own) {
    if (heap_size == 0 || heap_size > PTRDIFF_MAX ||
        (kind != SHMEMX_DEVICE_CUDA && kind != SHMEMX_DEVICE_HOST_THREADS))
      return {Errc::invalid_argument,
              "it needs one of the SHMEMX_DEVICE_ kinds, and a heap that is not empty"};
    auto opened = kind == SHMEMX_DEVICE_CUDA ? open_cuda_memory(job_) : open_host_memory(job_);
    if (!opened) return opened.status();
    memory_ = std::move(*opened);
    Status status = into(handle, memory_->on_device(sizeof state_));
    if (status) status = into(state_.targets, memory_->on_device(job_.pes.size() * sizeof(Target)));
    if (!status) return status;
    if (!shared_.as<Shared>().empty()) state_.shared = memory_->show(shared_.as<Shared>());
    if (!failed_.as<std::uint32_t>().empty()) failed_on_device_ = memory_->show(failed_.as<std::uint32_t>());
    if (state_.shared == nullptr || failed_on_device_ == nullptr)
      return {Errc::no_resources, "CUDA cannot pin the proxy's memory"};
    const Result<Segment> heap =
        memory_->make_heap(Allocator::in_grains(heap_size) + sizeof(Workspace), own.handle);
    if (!heap) return heap.status();
    heap_ = *heap;
    state_.me = job_.me;
    state_.n_pes = job_.size;
    state_.heap = reinterpret_cast<unsigned char*>(heap_.memory.data());
    state_.workspace = reinterpret_cast<Workspace*>(heap_.memory.last(sizeof(Workspace)).data());
    own.wants_ibgda = KernelQueues::wanted() ? 1 : 0;
    state_.heap_size = own.heap_size = heap_.memory.size();
    return {};
  }

  /// Returns whether atomics work on them all. A heap is used directly only if its owner's death can be seen
  /// as directly.
  bool map_heaps(const std::vector<Heap>& heaps) {
    bool atomics = true;
    for (int pe = 0; pe < job_.size; ++pe) {
      Target& target = targets_.emplace_back(
          Target{pe == job_.me ? state_.heap : nullptr, &failed_on_device_[pe], 0, 0, 0, nullptr, {}});
      if (pe == job_.me || job_.pe(pe).heap == nullptr) continue;
      const Mapped::Latch owner = job_.pe(pe).mapping.owner;
      auto* const life = reinterpret_cast<std::uint32_t*>(const_cast<std::byte*>(
          memory_->show(std::as_bytes(std::span(owner.word, 1)), DeviceMemory::Kind::read_only)));
      const DeviceMemory::Handle& theirs = heaps[static_cast<std::size_t>(pe)].handle;
      if (std::byte* const heap = life != nullptr ? memory_->map_heap(pe, theirs) : nullptr) {
        target = {reinterpret_cast<unsigned char*>(heap), life, owner.open, 0, 0, nullptr, {}};
        atomics = atomics && memory_->has_atomics_on(theirs);
      } else {
        log(LogLevel::info, fmt::format("kernels cannot map the heap of PE {}, and will use the proxy", pe));
      }
    }
    return atomics && std::ranges::count(targets_, nullptr, &Target::heap) == 0;
  }

  Status write_targets() { return memory_->write(state_.targets, std::as_bytes(std::span(targets_))); }

  Job& job_;
  Pages shared_{sizeof(Shared)};
  Pages failed_;  // A word for each PE.
  std::unique_ptr<DeviceMemory> memory_;
  Segment heap_;
  shmemx_device state_{};
  std::vector<Target> targets_;
  std::uint32_t* failed_on_device_ = nullptr;
  std::optional<Nic> nic_;
  std::optional<Proxy> proxy_;
};

Service& service(const char* routine) {
  if (job().device == nullptr) fail(invalid("it needs shmemx_device_init first"), routine);
  return static_cast<Service&>(*job().device);
}

}  // namespace
}  // namespace sennit::shmem

int shmemx_device_init(int kind, size_t heap_size, shmemx_device_t* device) {
  using namespace sennit::shmem;
  *device = nullptr;
  if (job().device != nullptr) return report(invalid("it has been called already"), __func__);
  auto made = std::make_unique<Service>(job());
  if (const Outcome opened = made->open(kind, heap_size); !opened) return report(opened, __func__);
  *device = made->handle;
  job().device = std::move(made);
  return SHMEMX_OK;
}

void* shmemx_device_malloc(size_t size) {
  using namespace sennit::shmem;
  if (size == 0) return nullptr;
  std::byte* const block = service(__func__).allocator.take(size, 0);
  if (block != nullptr) must(service(__func__).clear(block, size), __func__);
  if (block == nullptr && job().me == 0)
    explain(invalid("there is no room; give shmemx_device_init a larger heap"), __func__);
  must(barrier_all(), __func__);
  return block;
}

void shmemx_device_free(void* memory) {
  using namespace sennit::shmem;
  must(release(service(__func__).allocator, memory), __func__);
}

int shmemx_device_error() { return sennit::shmem::service(__func__).error(); }

void shmemx_device_clear_error() { must(sennit::shmem::service(__func__).clear_error(), __func__); }

void shmemx_device_stop() { sennit::shmem::service(__func__).stop_device(); }
