#include "base/os/thread.hpp"

#include <pthread.h>
#include <sys/syscall.h>

#include <csignal>
#include <system_error>

#include "base/os/fd.hpp"

namespace sennit::detail {

Result<std::thread> start_thread(const char* name, std::function<void()> body) {
  // The thread inherits this mask.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  std::thread thread;
  int error = ENOMEM;
  try {
    thread = std::thread(std::move(body));
    pthread_setname_np(thread.native_handle(), name);
  } catch (const std::system_error& failure) {
    error = failure.code().value();
  } catch (const std::bad_alloc&) {
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (!thread.joinable()) return system_failure("start a thread", error);
  return thread;
}

pid_t thread_id() { return static_cast<pid_t>(syscall(SYS_gettid)); }

bool thread_exists(pid_t process, pid_t thread) {
  return syscall(SYS_tgkill, process, thread, 0) == 0 || errno != ESRCH;
}

}  // namespace sennit::detail
