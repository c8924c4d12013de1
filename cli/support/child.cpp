#include "support/child.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <utility>

#include "support/error.hpp"

namespace cli {

Child::Child(const std::function<void()>& body) {
  // A launcher may have left it ignored, which would discard the exit status.
  std::signal(SIGCHLD, SIG_DFL);
  const pid_t parent = getpid();
  pid_ = bench::check_system(fork(), "fork");
  if (pid_ > 0) return;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(static_cast<int>(Exit::no_peer));
  _exit(exit_code_of(body));
}

Child::~Child() {
  if (pid_ == 0) return;
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

bool Child::has_ended() const {
  siginfo_t info{};
  bench::check_system(waitid(P_PID, static_cast<id_t>(pid_), &info, WEXITED | WNOHANG | WNOWAIT), "waitid");
  return info.si_pid != 0;
}

Exit Child::join() {
  int status = 0;
  bench::check_system(waitpid(std::exchange(pid_, 0), &status, 0), "waitpid");
  return WIFEXITED(status) ? static_cast<Exit>(WEXITSTATUS(status)) : Exit::failed;
}

}  // namespace cli
