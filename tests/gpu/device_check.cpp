// Runs the calls of shmemx_device.hpp among three processes, first on mapped heaps and then through the
// proxy. One process is killed on the way. Exits with 77 if there is no device.

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "gpu/kernels.hpp"
#include "shmem/meeting.hpp"

namespace sennit::test {
namespace {

constexpr int skipped = 77;

void require(bool holds, const char* what) {
  if (holds) return;
  std::printf("FAILED: %s\n", what);
  std::exit(1);
}

template <typename Body>
pid_t spawn(Body body) {
  const pid_t child = fork();
  require(child >= 0, "fork");
  if (child != 0) return child;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  alarm(300);
  body();
  std::exit(0);
}

int status_of(pid_t child) {
  int status = 0;
  return waitpid(child, &status, 0) == child && WIFEXITED(status) ? WEXITSTATUS(status) : 1;
}

class Check {
 public:
  Check(Meeting& meeting, int me, const char* way) : way_(way) {
    if (const char* absent = open_device()) {
      if (me == 0) std::printf("skipped, as there is no GPU: %s\n", absent);
      std::exit(skipped);
    }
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
    while (scene_.me == victim) pause();
    trade<Thread>("moves by a thread");
    trade<Warp>("moves by a warp");
    trade<Block>("moves by a block");
    require(shmem_team_sync(pair) == 0, "a sync");
    run<Thread>("private buffers, each atomic, bad input", Details());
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
    shmemx_device_clear_error();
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
    if (scene_.me == 0 && *name != 0) std::printf("ok  %s: %s\n", way_, name);
  }

  template <typename Group>
  void trade(const char* name) {
    run<Group>(name, Moves());
    ++scene_.round;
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
  Scene scene_{};
};

void run_job(const char* way, const char* links) {
  setenv("SENNIT_LINKS", links, 1);
  setenv("SENNIT_INTERFACES", "lo", 1);
  setenv("SENNIT_LOG", "error", 0);
  Meeting meeting;
  const pid_t partner = spawn([&] { Check(meeting, 1, way).run_all(0); });
  const pid_t doomed = spawn([&] { Check(meeting, victim, way).run_all(0); });
  Check(meeting, 0, way).run_all(doomed);
  require(status_of(partner) == 0, "the other survivor");
}

}  // namespace
}  // namespace sennit::test

int main() {
  using namespace sennit::test;
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  int status = status_of(spawn([] { run_job("direct", "shm"); }));
  if (status == 0) status = status_of(spawn([] { run_job("proxy", "tcp"); }));
  if (status == 0) std::puts("all passed");
  return status;
}
