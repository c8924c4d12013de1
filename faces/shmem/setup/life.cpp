#include "setup/life.hpp"

#include <unistd.h>

#include <iostream>

#include "collective/agreement.hpp"
#include "collective/collectives.hpp"
#include "launch/launcher.hpp"
#include "setup/fork.hpp"
#include "setup/joining.hpp"

namespace sennit::shmem {
namespace {

/// It outlasts each job, since a launcher can be greeted only once.
Launcher* process_launcher = nullptr;
pid_t launchers_client = 0;  // A forked child is not.
pid_t starter = 0;

bool has_launcher() { return process_launcher != nullptr && launchers_client == getpid(); }

/// A program that succeeds is finalized. One that fails must not wait for the others.
void at_exit(int status, void* /*unused*/) {
  if (getpid() != starter || status != 0) return;
  if (running != nullptr) running->starts = 1;
  must(finish(), "the finalization at exit");
  if (has_launcher()) process_launcher->leave();
}

[[gnu::destructor]] void after_exit_handlers() {
  if (has_launcher()) process_launcher->hang_up();
}

Outcome conclude_start(const Status& joined) {
  // The endpoint may just have registered its own handler, and this one has to run before that.
  on_exit(at_exit, nullptr);
  starter = getpid();
  if (joined) return {};
  return {joined == Errc::invalid_argument ? SHMEMX_INVALID : SHMEMX_NO_RESOURCES, -1,
          "the job could not start"};
}

Status greet_the_launcher() {
  if (launchers_client == getpid()) return {};
  return call_with_stall_report(-1, "for its launcher to answer", [] {
    Result<std::unique_ptr<Launcher>> found = find_launcher();
    if (!found) return found.status();
    process_launcher = found->release();
    launchers_client = getpid();
    return Status();
  });
}

Status join_alone() {
  return join(0, 1,
              [](Bytes mine, MutableBytes all) { return std::ranges::copy(mine, all.begin()), Status(); });
}

Outcome meet_for_the_last_time(Job& it) {
  for (Context& context : it.contexts) {
    if (const Outcome done = forgiving(quiet(&context)); !done) return done;
  }
  if (const Outcome done = forgiving(quiet(SHMEM_CTX_DEFAULT)); !done) return done;
  it.failures.expect_departures();
  if (it.failures.any()) return sync_survivors(it);
  return sync({0, 1, it.size, it.me, farewell_tag});
}

}  // namespace

Outcome start(int thread_level) {
  if (running != nullptr) {
    ++running->starts;
    if (thread_level > running->thread_level) running->thread_level = thread_level;
    return {};
  }
  if (const Status greeted = greet_the_launcher(); !greeted) return conclude_start(explained(greeted));
  Launcher* const launcher = process_launcher;
  const Outcome outcome = conclude_start(
      launcher == nullptr ? join_alone()
                          : join(launcher->rank, launcher->size, [&](Bytes mine, MutableBytes all) {
                              return launcher->allgather(mine, all);
                            }));
  if (!outcome) return outcome;
  running->launcher = launcher;
  running->thread_level = thread_level;
  return {};
}

int start_threaded(int requested, int* provided) {
  const Outcome outcome = start(std::clamp(requested, SHMEM_THREAD_SINGLE, SHMEM_THREAD_MULTIPLE));
  if (outcome) *provided = running->thread_level;
  return outcome.status;
}

Outcome finish() {
  if (running == nullptr) return {};
  Job& it = *running;
  if (--it.starts > 0) return barrier_all();
  if (it.device != nullptr) it.device->stop();
  if (const Outcome met = meet_for_the_last_time(it); !met) return met;
  it.failures.stop();
  // The last meeting has shown that every survivor has all that was sent to it, but for that meeting's own.
  (void)call_with_stall_report(it.me, "in shmem_finalize for its last messages to arrive",
                               [&] { return (void)it.endpoint.close(), Status(); });
  it.device.reset();
  set_running(nullptr);
  delete &it;
  return {};
}

void exit_globally(int status) {
  std::cout.flush();
  std::clog.flush();
  job().ending.announce(status);
  job().ending.abort(status);
}

}  // namespace sennit::shmem

int shmemx_init_with(int pe, int n_pes, shmemx_allgather_t allgather, void* argument) {
  using namespace sennit;
  using namespace sennit::shmem;
  if (running != nullptr)
    return report(invalid("the library is running; call shmem_finalize first"), __func__);
  if (pe < 0 || pe >= n_pes || allgather == nullptr)
    return report(invalid("it needs a function, and 0 <= pe < n_pes"), __func__);
  const Outcome outcome = conclude_start(join(pe, n_pes, [&](Bytes mine, MutableBytes all) {
    return allgather(mine.data(), all.data(), mine.size(), argument) == 0
               ? Status()
               : Status(Errc::peer_unreachable, "the program's exchange has failed");
  }));
  if (outcome) running->thread_level = SHMEM_THREAD_MULTIPLE;
  return outcome.status;
}
