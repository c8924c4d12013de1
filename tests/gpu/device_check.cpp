// usage: device-check [direct|proxy|ibgda|transfers]...
//
// The first three run the device's calls among three processes, of which one is killed on the way. Without
// arguments, it does all that this host can. Exits with 77 if there is no device.

#include <string_view>

#include "gpu/kernels.hpp"
#include "gpu/transfers.hpp"
#include "shmem/meeting.hpp"

namespace sennit::test {
namespace {

class Check {
 public:
  Check(Meeting& meeting, int me, const char* way, int first) : way_(way) {
    if (device_kind() == SHMEMX_DEVICE_CUDA) context_.emplace(gpu_ = (first + me) % count_gpus());
    require(meeting.join(me, 3) == SHMEMX_OK, "starting");
    require(shmemx_device_init(device_kind(), sizeof(Heap), &scene_.device) == SHMEMX_OK,
            "shmemx_device_init");
    scene_ = {
        scene_.device, static_cast<Heap*>(shmemx_device_malloc(sizeof(Heap))), make_tally(), me, 1 - me, 0};
  }

  /// `victim_pid` is for PE 0.
  void run_all(pid_t victim_pid) {
    shmem_team_t pair = SHMEM_TEAM_INVALID;
    require(shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, 2, nullptr, 0, &pair) == 0, "making a team");
    if (context_ && scene_.me == 0 && !is_all_direct()) std::printf("    %s: atomics are indirect\n", way_);
    run<Block>("barriers, broadcasts and reductions", Collectives());
    queue_on_a_stream();
    finish_a_kernels_puts();
    if (context_) wait_in_the_driver();
    while (scene_.me == victim) pause();
    trade<Thread>("moves by a thread");
    trade<Warp>("moves by a warp");
    trade<Block>("moves by a block");
    require(shmem_team_sync(pair) == 0, "a sync");
    run<Thread>("buffers outside the heap, each atomic, bad input", Details());
    run<Block>("atomics from every thread", Crowd());
    require(shmem_team_sync(pair) == 0, "a sync");
    if (scene_.me == 0) {
      require(shmem_uint64_g(&scene_.heap->count, 0) == 2 * Crowd::total, "no atomic is lost");
      measure();
      outlive(victim_pid);
    }
    require(shmem_team_sync(pair) == 0, "a sync");
    run<Block>("every call on a dead PE, in another kernel", Aftermath());
    require(shmemx_failed_pes(nullptr, 0) == 1, "the host lists the dead PE");
    require(shmemx_device_error() == SHMEMX_PE_FAILED, "the host has the kernel's status");
    shmemx_device_clear_error();
    require(shmemx_device_error() == SHMEMX_OK, "the status is cleared");
    shmem_barrier_all();
    trade<Block>("moves among the survivors");
    shmem_barrier_all();
    run<Thread>("a stop ends a wait", Stopping(), shmemx_device_stop);
    shmem_finalize();
  }

 private:
  /// `asked` is done when the kernel asks for it.
  template <typename Group, typename Case, typename Asked = std::nullptr_t>
  void run(const char* name, Case work, Asked asked = nullptr) {
    Tally& tally = *scene_.tally = {};
    run_kernel<Group>(work, scene_, [&] {
      if constexpr (!std::is_null_pointer_v<Asked>) {
        while (__atomic_load_n(&tally.host_wanted, __ATOMIC_ACQUIRE) == 0) usleep(100);
        asked();
        __atomic_store_n(&tally.host_done, 1, __ATOMIC_RELEASE);
      }
    });
    if (tally.failed_line != 0)
      std::printf("PE %d, %s: line %u of cases.hpp\n", scene_.me, way_, tally.failed_line);
    require(tally.failed_line == 0, name);
    if (*name != 0) passed(name);
  }

  template <typename Group>
  void trade(const char* name) {
    run<Group>(name, Moves());
    ++scene_.round;
  }

  void passed(const char* name) const {
    if (scene_.me == 0) std::printf("ok  %s: %s\n", way_, name);
  }

  [[nodiscard]] bool is_all_direct() const {
    return contents_of(std::as_bytes(std::span(&scene_.device->all_direct, 1)), gpu_)[0] != std::byte{0};
  }

  /// As a kernel would see it.
  template <typename T>
  T read(const T& in_heap) const {
    T value = {};
    std::memcpy(&value,
                context_ ? contents_of(std::as_bytes(std::span(&in_heap, 1)), gpu_).data()
                         : static_cast<const void*>(&in_heap),
                sizeof value);
    return value;
  }

  /// Each PE passes the sums that Collectives has left to the next.
  void queue_on_a_stream() {
    Heap& heap = *scene_.heap;
    shmemx_device_t device = scene_.device;
    const int next = (scene_.me + 1) % 3;
    constexpr std::size_t last = number_count - 1;
    const bool queued = with_stream([&](const Stream& stream) {
      return (on_stream::put(stream, device, heap.numbers[0], heap.numbers[1], sizeof heap.numbers[0], next) |
              on_stream::quiet(stream, device) |
              on_stream::put_signal(stream, device, heap.inbox, heap.local, 8, &heap.step, 1,
                                    SHMEM_SIGNAL_SET, next) |
              on_stream::signal_wait(stream, device, &heap.step, SHMEM_CMP_EQ, 1, (next + 1) % 3) |
              on_stream::reduce(stream, device, heap.numbers[0], heap.numbers[0], number_count, Reduce::sum) |
              on_stream::get(stream, device, heap.numbers[1], heap.numbers[0], sizeof heap.numbers[0], next) |
              on_stream::sync_all(stream, device) |
              on_stream::broadcast(stream, device, heap.numbers[0], &heap.numbers[1][last], 8, 1) |
              on_stream::barrier_all(stream, device)) == SHMEMX_OK;
    });
    require(queued && shmemx_device_error() == SHMEMX_OK && read(heap.numbers[0][0]) == 3 * (3 * last + 3),
            "calls on a stream");
    shmem_barrier_all();
    passed("calls on a stream");
  }

  void finish_a_kernels_puts() {
    for (std::uint64_t round = 1; round <= 3; ++round) {
      run<Block>("", Leaving{round});
      shmem_barrier_all();
      require(read(scene_.heap->numbers[0][Leaving::count - 1]) == round,
              "a barrier on the host covers a kernel's puts");
      shmem_barrier_all();
    }
    passed("a barrier on the host covers a kernel's puts");
  }

  /// The program waits for a kernel inside the driver, while that kernel waits for this host's copies.
  void wait_in_the_driver() {
    run<Block>("cudaMemcpy while a kernel communicates", Lingering(), [&] {
      __atomic_store_n(&scene_.tally->host_done, 1, __ATOMIC_RELEASE);
      require(read(scene_.heap->step) == 2, "the copy waits for the kernel");
    });
  }

  void measure() {
    constexpr std::uint64_t fetches = 1000;
    constexpr std::uint64_t puts = 1 << 15;
    run<Thread>("", Timing{true, fetches});
    const double latency = static_cast<double>(scene_.tally->nanoseconds) / fetches / 1000;
    run<Block>("", Timing{false, puts});
    std::printf("    %s, %s: fetch-add %.2f us, 8-byte puts %.2f M/s\n", way_, device_name, latency,
                1000.0 * puts / static_cast<double>(scene_.tally->nanoseconds));
  }

  void outlive(pid_t victim_pid) {
    kill(victim_pid, SIGSTOP);
    waitpid(victim_pid, nullptr, WUNTRACED);
    run<Block>("a stopped PE holds up no other", Overtaking(), [&] { kill(victim_pid, SIGCONT); });
    run<Thread>("160 fetch-adds, with the PE killed after 30", Outliving(), [&] {
      kill(victim_pid, SIGKILL);
      status_of(victim_pid);
    });
  }

  const char* way_;
  int gpu_ = 0;
  std::optional<InContext> context_;
  Scene scene_{};
};

/// The PEs take the GPUs in turn, from the `first`.
void run_job(const char* way, int first) {
  setenv("SENNIT_LINKS", way == std::string_view("direct") ? "shm" : "tcp", 1);
  setenv("SENNIT_IBGDA", way == std::string_view("ibgda") ? "on" : "off", 1);
  Meeting meeting;
  const pid_t partner = spawn([&] { Check(meeting, 1, way, first).run_all(0); });
  const pid_t doomed = spawn([&] { Check(meeting, victim, way, first).run_all(0); });
  Check(meeting, 0, way, first).run_all(doomed);
  require(status_of(partner) == 0, "the other survivor");
}

/// The proxy must outlive what the reset frees, and finalizing must not free what has come in its place.
void reset_while_running() {
  const InContext current;
  shmem_init();
  shmemx_device_t device = nullptr;
  require(shmemx_device_init(SHMEMX_DEVICE_CUDA, 1 << 20, &device) == SHMEMX_OK, "shmemx_device_init");
  call_driver("cuDevicePrimaryCtxReset_v2", 0);
  const std::vector bytes(2 << 20, std::byte{7});
  const OnGpu later(bytes);
  usleep(20'000);
  shmem_finalize();
  require(contents_of(later.bytes) == bytes, "memory from after a reset");
  std::puts("ok  a reset while the proxy runs");
}

/// CUDA cannot be used after a fork, so each part has processes of its own.
template <typename Work>
void apart(Work work) {
  require(status_of(spawn(work)) == 0, "the part above");
}

void run_part(const char* part, int gpus) {
  if (part == std::string_view("transfers")) {
    for (int first = 0; first < gpus; first += 2) apart([&] { Transfers::run("shm", first); });
    apart([] { Transfers::run("tcp", 0); });
    if (status_of(spawn([] { setenv("SENNIT_LINKS", "rc", 1), std::exit(Endpoint::open().ok() ? 0 : 1); })) ==
        0)
      apart([] { Transfers::run("rc", 0); });
    return;
  }
  for (int first = 0; first < (part == std::string_view("direct") ? gpus : 1); first += 3)
    apart([&] { run_job(part, first); });
  if (part == std::string_view("proxy") && device_kind() == SHMEMX_DEVICE_CUDA) apart(reset_while_running);
}

}  // namespace
}  // namespace sennit::test

int main(int count, char** words) {
  using namespace sennit::test;
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  setenv("SENNIT_INTERFACES", "lo", 1);
  setenv("SENNIT_LOG", "error", 0);
  const int gpus =
      device_kind() == SHMEMX_DEVICE_CUDA ? status_of(spawn([] { std::exit(count_gpus()); })) : 1;
  if (gpus == 0) return std::puts("skipped, as there is no GPU"), 77;
  std::vector<const char*> parts(words + 1, words + count);
  if (parts.empty()) parts = {"direct", "proxy", "transfers"};
  if (count == 1 && status_of(spawn([] { std::exit(sennit::KernelQueues::open(1).ok() ? 0 : 1); })) == 0)
    parts.push_back("ibgda");
  for (const char* name : parts) {
    const std::string_view part = name;
    require(part == "direct" || part == "proxy" || part == "ibgda" || part == "transfers",
            "the parts are direct, proxy, ibgda and transfers");
    run_part(name, gpus);
  }
  std::puts("all passed");
}
