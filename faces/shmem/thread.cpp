#include "thread.hpp"

#include <fmt/format.h>
#include <pthread.h>

#include <csignal>
#include <system_error>

namespace sennit::shmem {

Result<std::thread> start_thread(const char* name, std::function<void()> body) {
  // The thread inherits this mask.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  std::thread thread;
  std::error_code error;
  try {
    thread = std::thread([name, body = std::move(body)] {
      pthread_setname_np(pthread_self(), name);
      body();
    });
  } catch (const std::system_error& failure) {
    error = failure.code();
  } catch (const std::bad_alloc&) {
    error = std::make_error_code(std::errc::not_enough_memory);
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (!error) return thread;
  return Status(Errc::no_resources,
                fmt::format("cannot start a thread: {}; raise `ulimit -u`", error.message()));
}

Status Timer::start(const char* name, Duration period, std::function<void()> tick) {
  // A longer one could overflow the clock, and no job would see it end.
  if (period > std::chrono::years(10)) return {};
  Result<std::thread> started = start_thread(name, [this, period, tick = std::move(tick)] {
    std::unique_lock lock(mutex_);
    while (!stopping_.wait_for(lock, period, [this] { return stopped_; })) {
      lock.unlock();
      tick();
      lock.lock();
    }
  });
  if (started) thread_ = std::move(*started);
  return started.status();
}

void Timer::stop() {
  {
    const std::lock_guard lock(mutex_);
    stopped_ = true;
  }
  stopping_.notify_one();
  if (thread_.joinable()) thread_.join();
}

}  // namespace sennit::shmem
