#include "runtime/gpu/cuda.hpp"

#include "base/clock.hpp"
#include "base/crypto/crypto.hpp"
#include "base/log.hpp"
#include "base/os/thread.hpp"
#include "base/settings/settings.hpp"
#include "runtime/gpu/pipeline.hpp"
#include "sennit/remote.hpp"

namespace sennit::detail {
namespace {

void* default_stream() { return reinterpret_cast<void*>(1); }  // NOLINT(performance-no-int-to-ptr)

std::atomic<int> closes{0};  // Of imports, on threads of their own.
std::atomic<bool> exiting{false};

void await_closes() {
  exiting = true;
  for (const Time end = SystemClock().now() + 1s; closes > 0 && SystemClock().now() < end;)
    std::this_thread::sleep_for(1ms);
}

class Cuda final : public GpuMemory {
 public:
  bool load() { return driver_.load(); }

  [[nodiscard]] bool holds(const void* address) const override {
    constexpr unsigned device_memory = 2;
    return driver_.attribute<unsigned>(cuda::memory_type, address) == device_memory;
  }

  /// cudaMemcpy and cudaMemset may return before they are done, unless the memory is marked.
  [[gnu::noinline]] bool prepare(const void* address, bool waits) override {
    if (driver_.attribute<unsigned>(cuda::sync_memops, address) != 0) return waits;
    const Scope scope(driver_, address);
    const unsigned on = 1;
    const bool unmarked_before =
        scope.error == 0 && (driver_.set_attribute(&on, cuda::sync_memops, address) == 0 || mark_context());
    return waits && (!unmarked_before || await_earlier_calls());
  }

  bool await_default_stream(const void* address) override {
    Scope scope(driver_, address);
    if (scope.error == 0) scope.error = driver_.synchronize(default_stream());
    return scope.wait();
  }

  [[nodiscard]] std::uint64_t allocation_of(Bytes bytes) const override {
    if (bytes.empty()) return 0;
    const auto first = driver_.attribute<std::uint64_t>(cuda::buffer_id, &bytes.front());
    return first == driver_.attribute<std::uint64_t>(cuda::buffer_id, &bytes.back()) ? first : 0;
  }

  [[gnu::noinline]] bool read(std::byte* to, Bytes on_gpu) override {
    if (on_gpu.empty()) return true;
    Scope scope(driver_, on_gpu.data());
    return scope.copy_now({to, on_gpu.size()}, cuda::Way::from_gpu, [&](MutableBytes part) {
      scope.start_copy(part.data(), std::exchange(on_gpu, on_gpu.subspan(part.size())).first(part.size()));
    });
  }

  [[gnu::noinline]] bool write(std::byte* on_gpu, Bytes from) override {
    if (from.empty()) return true;
    Scope scope(driver_, on_gpu);
    return scope.copy_now(
        {const_cast<std::byte*>(from.data()), from.size()}, cuda::Way::to_gpu,
        [&](Bytes part) { scope.start_copy(std::exchange(on_gpu, on_gpu + part.size()), part); });
  }

  [[gnu::noinline]] bool update(MutableBytes on_gpu, bool writes,
                                const std::function<void(MutableBytes)>& change) override {
    alignas(16) std::array<std::byte, max_atomic_size> room;
    const MutableBytes bytes = MutableBytes(room).first(on_gpu.size());
    const std::lock_guard lock(updating_);
    if (!read(bytes.data(), on_gpu)) return false;
    change(bytes);
    return !writes || write(on_gpu.data(), bytes);
  }

  [[gnu::noinline]] std::unique_ptr<GpuStream> open(std::vector<MutableBytes> pieces, bool mixed) override {
    std::vector<bool> on_host;
    for (const MutableBytes piece : std::span(pieces).first(mixed ? pieces.size() : 0))
      on_host.push_back(piece.empty() || !holds(piece.data()));
    return std::make_unique<cuda::Pipeline>(driver_, std::move(pieces), std::move(on_host));
  }

  std::optional<Dmabuf> export_dmabuf(Bytes bytes) override {
    constexpr int dmabuf_descriptor = 1;
    const Scope scope(driver_, bytes.data());
    Dmabuf made{-1, reinterpret_cast<std::uintptr_t>(bytes.data()) % page_size()};
    const std::size_t size = (made.offset + bytes.size() + page_size() - 1) / page_size() * page_size();
    if (scope.error != 0 ||
        driver_.export_range(&made.descriptor, bytes.data() - made.offset, size, dmabuf_descriptor, 0) != 0)
      return std::nullopt;
    return made;
  }

  [[gnu::noinline]] std::optional<GpuHandle> export_handle(Bytes bytes) override {
    const Scope scope(driver_, bytes.data());
    const auto* start = driver_.attribute<const std::byte*>(cuda::range_start, bytes.data());
    cuda::IpcHandle handle{};
    if (scope.error != 0 || driver_.export_ipc(&handle, start) != 0) return std::nullopt;
    return GpuHandle{handle.bytes, static_cast<std::uint64_t>(bytes.data() - start), process(),
                     reinterpret_cast<std::uintptr_t>(bytes.data())};
  }

  [[gnu::noinline]] std::shared_ptr<const std::byte> import(const GpuHandle& handle,
                                                            const void* near) override {
    constexpr unsigned with_peer_access = 1;
    if (handle.process == process())
      return {std::shared_ptr<void>(),
              reinterpret_cast<const std::byte*>(handle.address)};  // NOLINT(performance-no-int-to-ptr)
    const Scope scope(driver_, near);
    void* start = nullptr;
    if (scope.error != 0 || driver_.import_ipc(&start, {handle.allocation}, with_peer_access) != 0)
      return nullptr;
    // It is registered after CUDA's own handlers, and so runs before them.
    [[maybe_unused]] static const int registered = std::atexit(await_closes);
    const std::shared_ptr<void> mapping(start, [this, context = scope.context, id = scope.context_id](
                                                   void* mapped) { close_later(context, id, mapped); });
    return {mapping, static_cast<const std::byte*>(start) + handle.offset};
  }

  [[gnu::noinline]] void flush(const void* address) override {
    constexpr int to_owner = 100;
    if (const Scope scope(driver_, address); scope.error == 0) driver_.flush(0, to_owner);
  }

  [[gnu::noinline]] bool copy(std::span<const Copy> copies) override {
    Scope scope(driver_, copies[0].to);
    for (const auto& [to, from] : copies) scope.start_copy(to, from);
    return scope.wait();
  }

 private:
  using Scope = cuda::Driver::Scope;

  [[nodiscard]] std::uint64_t process() const { return secret_ + static_cast<std::uint64_t>(getpid()); }

  /// Memory from a pool or from cuMemMap cannot be marked, but its whole context can. False if it was before.
  bool mark_context() {
    constexpr unsigned sync_memops = 0x80;
    unsigned flags = 0;
    if (driver_.get_flags(&flags) != 0 || (flags & sync_memops) != 0) return false;
    if (driver_.set_flags != nullptr) driver_.set_flags(flags | sync_memops);
    return true;
  }

  /// For the calls from before the mark. The wait is bounded, since a kernel there may be waiting for the
  /// caller. False if it has run out.
  bool await_earlier_calls() {
    constexpr int not_ready = 600;
    void* const stream = default_stream();
    int capturing = 0;
    if (driver_.is_capturing(stream, &capturing) != 0) return true;
    for (const Time end = SystemClock().now() + 2s; driver_.query(stream) == not_ready;
         std::this_thread::yield()) {
      if (SystemClock().now() < end) continue;
      UserLog(log_level_from_environment())
          .warn(
              "the GPU's default stream is still busy after 2 s, and an allocation is about to be used for "
              "the first time. A cudaMemcpy or cudaMemset of it that is queued there will be missed: "
              "synchronize before passing the buffer");
      return false;
    }
    return true;
  }

  /// Closing may wait for the kernels, which may be waiting for the caller.
  void close_later(void* context, unsigned long long id, void* mapped) noexcept try {
    auto counted = std::shared_ptr<void>((++closes, nullptr), [](void*) { --closes; });
    if (exiting) return;
    Result<std::thread> thread = start_thread("sennit-unmap", [=, this, counted = std::move(counted)] {
      unsigned long long now = 0;
      if (driver_.context_id(context, &now) == 0 && now == id && driver_.push(context) == 0)
        driver_.close_ipc(mapped);
    });
    if (thread) thread->detach();
  } catch (const std::bad_alloc&) {
    // It stays mapped.
  }

  cuda::Driver driver_;
  std::mutex updating_;
  std::uint64_t secret_ = SystemRandom().draw<std::uint64_t>();
};

}  // namespace

GpuMemory* cuda_memory() {
  // Never destroyed, since endpoints may be closed by the destructors of other statics.
  static Cuda* const driver = new Cuda;
  static const bool loaded = driver->load();
  return loaded ? driver : nullptr;
}

}  // namespace sennit::detail
