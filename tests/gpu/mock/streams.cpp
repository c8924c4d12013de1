#include <cstring>
#include <thread>

#include "state.hpp"

namespace mock {
namespace {

constexpr int relaxed = 2;
thread_local int capture_mode = 0;

/// Null if it is gone, or of another context.
Stream* stream_of(void* handle) {
  if (current() == nullptr) return nullptr;
  if (reinterpret_cast<std::uintptr_t>(handle) <= 1) return &current()->legacy;
  auto* const stream = static_cast<Stream*>(handle);
  return stream->context_id == current()->id ? stream : nullptr;
}

/// Where the CPU finds the bytes at `offset` from `address`. `most` is cut to what follows there.
char* reach(const Block& block, const void* address, std::size_t offset, std::size_t& most) {
  char* const at = const_cast<char*>(static_cast<const char*>(address)) + offset;
  if (block.alias == nullptr) return at;
  const std::size_t within = static_cast<std::size_t>(at - block.start) % most_real;
  most = std::min(most, most_real - within);
  return block.alias + within;
}

struct Copy {
  void* to;
  const void* from;
  std::size_t size;
  Block out = block_of(to, size);
  Block in = block_of(from, size);

  [[nodiscard]] bool is_sound() const {
    return !state().broken && (out.alias != nullptr || in.alias != nullptr);
  }
  [[nodiscard]] bool is_pageable() const { return out.start == nullptr || in.start == nullptr; }
  void operator()() const {
    if (out.alias == nullptr || in.alias == nullptr) state().host_bytes += size;
    for (std::size_t done = 0, part = 0; done < size; done += part) {
      part = size - done;
      char* const target = reach(out, to, done, part);
      const char* const source = reach(in, from, done, part);
      std::memcpy(target, source, part);
      std::this_thread::yield();  // Or a race between two copies would seldom show.
    }
  }
};

/// For the calls that only seem to have ended when they return.
void add_late(const Block& target, std::function<void()> work) {
  constexpr unsigned sync_memops = 0x80;
  Stream& stream = current()->legacy;
  stream.add(std::move(work));
  target.marked || (current()->flags & sync_memops) != 0 ? stream.synchronize() : stream.start(20);
}

}  // namespace

void Stream::add(std::function<void()> work) {
  const std::lock_guard lock(adding_);
  ++unfinished_;
  waiting_.push_back(std::move(work));
}

void Stream::start(int delay) {
  std::thread([this, delay] {
    std::this_thread::sleep_for(std::chrono::milliseconds(delay));
    synchronize();
  }).detach();
}

void Stream::synchronize() {
  const std::lock_guard running(running_);
  for (std::unique_lock lock(adding_); !waiting_.empty(); lock.lock()) {
    const std::function<void()> work = std::move(waiting_.front());
    waiting_.pop_front();
    lock.unlock();
    work();
    --unfinished_;
  }
}

bool may_block() {
  if (state().capture == 0 || capture_mode == relaxed) return true;
  state().capture = 2;
  return false;
}

}  // namespace mock

using namespace mock;

#pragma GCC visibility push(default)
extern "C" {

/// Makes every copy fail, or work again.
void mock_cuda_break(bool now) { state().broken = now; }
/// How many bytes have been copied to or from the host.
std::size_t mock_cuda_host_bytes() { return state().host_bytes; }

int mock_cuda_flushes() { return state().flushes; }
int cuFlushGPUDirectRDMAWrites(int /*target*/, int /*scope*/) {
  return current() != nullptr ? (++state().flushes, 0) : invalid_context;
}

/// The tests play kernels with this.
int cuLaunchHostFunc(void* handle, void (*function)(void*), void* argument) {
  Stream* const stream = stream_of(handle);
  if (stream == nullptr) return invalid_handle;
  stream->add([=] { function(argument); });
  return stream->start(0), 0;
}

int cuStreamCreate(Stream** stream, unsigned flags) {
  static auto* const streams = new std::deque<Stream>;
  if (current() == nullptr) return invalid_context;
  const std::lock_guard lock(state().blocking);
  (*stream = &streams->emplace_back())->context_id = current()->id;
  return flags == 1 ? 0 : invalid_value;  // Any other would wait for the program's kernels.
}
int cuStreamDestroy_v2(void* handle) { return stream_of(handle) != nullptr ? 0 : invalid_handle; }
int cuStreamSynchronize(void* handle) {
  if (!may_block()) return capture_unsupported;
  Stream* const stream = stream_of(handle);
  return stream != nullptr ? (stream->synchronize(), 0) : invalid_handle;
}
int cuStreamQuery(void* handle) {
  if (!may_block()) return capture_unsupported;
  const Stream* const stream = stream_of(handle);
  return stream == nullptr ? invalid_handle : stream->is_idle() ? 0 : not_ready;
}
int cuCtxSynchronize() { return cuStreamSynchronize(nullptr); }

int cuStreamBeginCapture_v2(void* /*stream*/, int /*mode*/) { return state().capture = 1, 0; }
int cuStreamEndCapture(void* /*stream*/, void** graph) {
  return *graph = nullptr, state().capture.exchange(0) == 1 ? 0 : capture_invalidated;
}
int cuStreamIsCapturing(void* /*stream*/, int* status) { return *status = 0; }
int cuThreadExchangeStreamCaptureMode(int* mode) { return std::swap(*mode, capture_mode), 0; }

int cuMemcpyAsync(void* to, const void* from, std::size_t size, void* handle) {
  Stream* const stream = stream_of(handle);
  const Copy copy{to, from, size};
  if (stream == nullptr || !copy.is_sound()) return invalid_value;
  stream->add(copy);
  if (!copy.is_pageable()) return 0;
  const std::lock_guard lock(state().blocking);
  return stream->synchronize(), 0;
}
int cuMemsetD8Async(void* to, unsigned char value, std::size_t size, void* handle) {
  Stream* const stream = stream_of(handle);
  const Block block = block_of(to, size);
  if (stream == nullptr || block.alias == nullptr) return invalid_value;
  char* const start = reach(block, to, 0, size);
  return stream->add([=] { std::memset(start, value, size); }), 0;
}

int cuMemcpy(void* to, const void* from, std::size_t size) {
  Copy copy{to, from, size};
  if (current() == nullptr || !copy.is_sound()) return invalid_value;
  const std::lock_guard lock(state().blocking);
  current()->legacy.synchronize();
  if (copy.out.alias == nullptr || (copy.in.alias == nullptr && !copy.is_pageable())) return copy(), 0;
  if (copy.in.alias != nullptr) return add_late(copy.out, copy), 0;
  const std::vector<char> staged(static_cast<const char*>(from), static_cast<const char*>(from) + size);
  add_late(copy.out, [to, staged] { Copy{to, staged.data(), staged.size()}(); });
  return 0;
}
int cuMemsetD8_v2(void* to, unsigned char value, std::size_t size) {
  const int error = cuMemsetD8Async(to, value, size, nullptr);
  if (error == 0) add_late(block_of(to), [] {});
  return error;
}
}
#pragma GCC visibility pop
