#include "runtime/exit_drain.hpp"

#include <pthread.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <mutex>
#include <set>

namespace sennit::detail {
namespace {

struct Registry {
  std::mutex mutex;
  std::set<ExitDrain*> drains;
};

// Never destroyed, since endpoints may be closed by the destructors of other statics.
Registry& registry() {
  static auto* const instance = new Registry;
  return *instance;
}

thread_local pid_t cached_thread = 0;

}  // namespace

ExitDrain::ExitDrain(std::function<void()> drain) : drain_(std::move(drain)), process_(getpid()) {
  static std::once_flag once;
  std::call_once(once, [] {
    std::atexit(run_all);
    pthread_atfork([] { registry().mutex.lock(); }, [] { registry().mutex.unlock(); },
                   [] {
                     cached_thread = 0;
                     registry().drains.clear();
                     registry().mutex.unlock();
                   });
  });
  claim();
  const std::lock_guard lock(registry().mutex);
  registry().drains.insert(this);
}

ExitDrain::~ExitDrain() {
  const std::lock_guard lock(registry().mutex);
  registry().drains.erase(this);
}

bool ExitDrain::in_forked_child() const { return getpid() != process_; }

pid_t ExitDrain::this_thread() { return cached_thread != 0 ? cached_thread : cached_thread = gettid(); }

void ExitDrain::run_all() {
  const std::lock_guard lock(registry().mutex);
  for (ExitDrain* each : registry().drains) {
    const pid_t user = each->thread_.load(std::memory_order_relaxed);
    if (!each->in_forked_child() &&
        (each->any_thread_ || user == this_thread() || tgkill(each->process_, user, 0) != 0))
      each->drain_();
  }
}

}  // namespace sennit::detail
