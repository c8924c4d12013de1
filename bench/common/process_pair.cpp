#include "common/process_pair.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>
#include <cstdlib>
#include <stdexcept>
#include <string>

#include "measure/pinning.hpp"
#include "measure/stopwatch.hpp"
#include "support/error.hpp"

namespace bench {
namespace {

constexpr unsigned kGraceSeconds = 1;

/// Child processes that do not outlive this object.
class Children {
 public:
  Children() {
    // While it is blocked SIGCHLD stays pending, so an exit just before a sleep still ends that sleep.
    sigemptyset(&child_signal_);
    sigaddset(&child_signal_, SIGCHLD);
    sigprocmask(SIG_BLOCK, &child_signal_, &old_mask_);
  }
  Children(const Children&) = delete;
  Children& operator=(const Children&) = delete;

  ~Children() {
    // SIGTERM comes first because libfabric's shm removes its files from /dev/shm on it.
    for (const int signal : {SIGTERM, SIGKILL}) {
      for (const pid_t pid : running_) kill(pid, signal);
      const Stopwatch watch;
      while (!running_.empty() && watch.seconds() < kGraceSeconds) reap_one();
    }
    sigprocmask(SIG_SETMASK, &old_mask_, nullptr);
  }

  void start(unsigned timeout, const std::function<void()>& body) {
    const pid_t pid = check_system(fork(), "fork");
    if (pid == 0) {
      sigprocmask(SIG_SETMASK, &old_mask_, nullptr);
      // These two stop the spinning if the watchdog itself is killed or stopped.
      prctl(PR_SET_PDEATHSIG, SIGTERM);
      alarm(timeout + 2 * kGraceSeconds);
      std::exit(exit_status_of([&] {
        body();
        return 0;
      }));
    }
    running_.push_back(pid);
  }

  /// Returns when all have succeeded, and throws as soon as one has not.
  void join(unsigned timeout) {
    const Stopwatch watch;
    while (!running_.empty()) {
      const int status = reap_one();
      if (WIFSIGNALED(status)) {
        throw std::runtime_error("a measuring process died of signal " + std::to_string(WTERMSIG(status)));
      }
      if (status != 0) throw std::runtime_error("a measuring process failed");
      if (!running_.empty() && watch.seconds() > timeout) {
        throw std::runtime_error("not finished after " + std::to_string(timeout) +
                                 " s: it is stuck, or needs a longer --timeout");
      }
    }
  }

 private:
  /// Returns the wait status of a child that has ended, or 0 after a sleep if none has.
  int reap_one() {
    int status = 0;
    const pid_t pid = waitpid(-1, &status, WNOHANG);
    if (pid > 0) {
      std::erase(running_, pid);
    } else {
      const timespec longest{.tv_sec = 1, .tv_nsec = 0};
      sigtimedwait(&child_signal_, nullptr, &longest);
    }
    return status;
  }

  std::vector<pid_t> running_;
  sigset_t child_signal_{};
  sigset_t old_mask_{};
};

}  // namespace

void run_process_pair(unsigned timeout, const std::function<void(Side&)>& body) {
  const std::array<std::size_t, 2> cores = first_two_cores();
  const std::array<Control, 2> controls = Control::make_pair();
  const Shared<CacheLinePingPong::Lines> lines;
  Children children;
  for (std::size_t index = 0; index < cores.size(); ++index) {
    children.start(timeout, [&] {
      pin_to(cores[index]);
      const bool leader = index == 0;
      CacheLinePingPong cache_line(*lines, leader);
      Side side{leader, controls[index], &cache_line};
      body(side);
    });
  }
  children.join(timeout);
}

}  // namespace bench
