#include "runtime/exit_drain.hpp"

#include <pthread.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <mutex>
#include <set>

#include "base/os/thread.hpp"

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
bool any_put_off = false;

}  // namespace

ExitDrain::ExitDrain(Gate& gate, bool late, std::function<void(Exit)> drain)
    : gate_(gate), late_(late), drain_(std::move(drain)), process_(getpid()) {
  static std::once_flag once;
  std::call_once(once, [] {
    if (on_exit(run_all, nullptr) != 0) throw std::bad_alloc();
    pthread_atfork([] { registry().mutex.lock(); }, [] { registry().mutex.unlock(); },
                   [] {
                     cached_thread = 0;
                     for (ExitDrain* each : registry().drains) each->gate_.raise(Gate::forked);
                     registry().drains.clear();
                     registry().mutex.unlock();
                   });
  });
  const std::lock_guard lock(registry().mutex);
  registry().drains.insert(this);
}

ExitDrain::~ExitDrain() {
  const std::lock_guard lock(registry().mutex);
  registry().drains.erase(this);
}

/// A static endpoint's destructor is registered after it opens, so it would close before run_all() saw a
/// failing exit. A handler added at first use runs ahead of that destructor.
void ExitDrain::get_ahead_of_destructors() {
  used_ = true;
  // A handler cannot be taken back, so a program that opens endpoints for ever must stop adding them.
  static std::atomic<int> left = 4096;
  if (left <= 0 || left-- <= 0) return;
  on_exit(
      [](int status, void* unused) {
        if (status != 0) run_all(status, unused);
      },
      nullptr);
}

bool ExitDrain::in_forked_child() const { return getpid() != process_; }

pid_t ExitDrain::this_thread() { return cached_thread != 0 ? cached_thread : cached_thread = thread_id(); }

void ExitDrain::run_all(int status, void* /*unused*/) {
  const std::lock_guard lock(registry().mutex);
  for (const ExitDrain* each : registry().drains)
    each->late_&& status == 0 ? void(any_put_off = true) : each->run(status != 0);
}

/// The C library runs the libraries' destructors last of all.
void ExitDrain::run_late() {
  if (!any_put_off) return;
  const std::lock_guard lock(registry().mutex);
  for (const ExitDrain* each : registry().drains) {
    if (each->late_) each->run(false);
  }
}

void ExitDrain::run(bool failing) const {
  if (in_forked_child()) return;
  const pid_t user = thread_.load(std::memory_order_relaxed);
  drain_({.failing = failing, .from_elsewhere = user != this_thread() && thread_exists(process_, user)});
}

}  // namespace sennit::detail
