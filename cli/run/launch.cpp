#include "run/launch.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>

#include "support/error.hpp"
#include "support/failure.hpp"
#include "support/fd.hpp"

namespace cli {
namespace {

/// posix_spawn cannot make a child end with its parent, and a job must not outlive a `kill -9` of this.
pid_t start_command(std::span<char*> command, const sigset_t& mask, sighandler_t on_child) {
  std::array<int, 2> ends{};
  bench::check_system(pipe2(ends.data(), O_CLOEXEC), "pipe");
  const bench::Fd refusal(ends[0]);
  const pid_t child = bench::check_system(fork(), "fork");
  int error = 0;
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    std::signal(SIGCHLD, on_child);
    sigprocmask(SIG_SETMASK, &mask, nullptr);
    execvp(command[0], command.data());
    error = errno;
    _exit(write(ends[1], &error, sizeof error) < 0);
  }
  close(ends[1]);
  if (read(refusal.get(), &error, sizeof error) <= 0) return child;
  remark(fmt::format("cannot run {}: {}", command[0], std::strerror(error)));
  std::exit(error == ENOENT ? 127 : 126);
}

/// What a terminal sends has reached the command already, and mpirun takes a second one as an order to skip
/// its clean-up. Only a hang-up goes to the session's leader alone.
bool is_for_command(const siginfo_t& signal) {
  if (signal.si_signo == SIGHUP && getsid(0) == getpid()) return true;
  return signal.si_signo != SIGCHLD && signal.si_code != SI_KERNEL;
}

}  // namespace

int launch(std::span<char*> command) {
  sigset_t awaited{};
  sigset_t before{};
  for (const int each : {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM})
    sigaddset(&awaited, each);
  sigprocmask(SIG_BLOCK, &awaited, &before);
  const pid_t child = start_command(command, before, std::signal(SIGCHLD, SIG_DFL));
  for (int status = 0;;) {
    if (bench::check_system(waitpid(child, &status, WNOHANG), "waitpid") == child) return status;
    siginfo_t signal{};
    if (sigwaitinfo(&awaited, &signal) > 0 && is_for_command(signal)) kill(child, signal.si_signo);
  }
}

void end_like(int status) {
  if (WIFEXITED(status)) std::exit(WEXITSTATUS(status));
  prctl(PR_SET_DUMPABLE, 0);  // A core of this process could overwrite the command's.
  std::signal(WTERMSIG(status), SIG_DFL);
  sigset_t fatal{};
  sigaddset(&fatal, WTERMSIG(status));
  sigprocmask(SIG_UNBLOCK, &fatal, nullptr);
  std::raise(WTERMSIG(status));
  std::exit(128 + WTERMSIG(status));
}

}  // namespace cli
