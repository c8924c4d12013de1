#pragma once

// A stand-in for libcuda.so.1 that is as strict as CUDA's documentation allows:
//
// - A copy on a stream happens only when that is waited for. Those of cuMemcpy and cuMemsetD8 happen 20 ms
// after
//   the call, unless the memory is marked.
// - While a thread waits in cuMemcpy or cuMemFree, copies of pageable memory and allocations wait too.
// - A call that may block breaks a graph capture on any thread, unless its own thread's mode is relaxed.
// - A reset takes a context's memory, pinned memory and streams.
// - It has two devices. With TEST_GPU_APART set, each process sees one of its own.
//
// With TEST_GPU_GUARDED set, the CPU cannot touch its "device" memory. Otherwise the host's threads can play
// kernels on it.

#include <array>
#include <atomic>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <vector>

namespace mock {

enum Error : int {
  invalid_value = 1,
  invalid_device = 101,
  invalid_context = 201,
  invalid_handle = 400,
  not_ready = 600,
  already_registered = 712,
  not_permitted = 800,
  capture_unsupported = 900,
  capture_invalidated = 901,
};

class Stream {
 public:
  void add(std::function<void()> work);
  /// Has another thread run all that has been added, that many milliseconds from now.
  void start(int delay);
  void synchronize();
  [[nodiscard]] bool is_idle() const { return unfinished_ == 0; }

  unsigned long long context_id = 0;

 private:
  std::mutex running_;
  std::mutex adding_;
  std::deque<std::function<void()>> waiting_;
  std::atomic<int> unfinished_{0};
};

struct Context {
  std::atomic<unsigned long long> id;
  std::atomic<unsigned> flags{0};
  Stream legacy{};
};

/// Only so much of a longer allocation is real, and the rest shows the same bytes again.
inline constexpr std::size_t most_real = (128 << 20) - 4096;

struct Block {
  char* start;
  std::size_t size;
  char* alias;  ///< Null for pinned memory of the host's.
  int file;     ///< -1 if it is the program's, and only registered.
  Context* context;
  unsigned long long id;
  bool marked;
};

struct State {
  std::array<Context, 2> contexts{{{1}, {2}}};
  std::atomic<unsigned long long> ids{2};
  std::mutex blocks_mutex;
  std::map<const char*, Block, std::greater<>> blocks;
  std::mutex blocking;          ///< Held by the calls that wait for the default stream.
  std::atomic<int> capture{0};  ///< 1 during one, and 2 once that is broken.
  std::atomic<int> flushes{0};
  std::atomic<bool> broken{false};
  std::atomic<std::size_t> host_bytes{0};
};

State& state();
/// Null if the thread has none.
Context* current();
/// Its start is null unless all the bytes lie in one.
Block block_of(const void* address, std::size_t size = 1);
/// Frees the context's memory.
void free_all(const Context& context);
/// For a call that may block. False if that has broken a capture.
bool may_block();

}  // namespace mock
