#include "setup/ending.hpp"

#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <thread>

#include "job.hpp"
#include "launch/launcher.hpp"
#include "outcome.hpp"

namespace sennit::shmem {
namespace {

constexpr Duration ending_patience = 2s;  // With a PE that is stopped.
constexpr Duration output_patience = 1s;  // With a reader that is.

bool has_unread_output(int descriptor) {
  struct stat file {};
  int unread = 0;
  return fstat(descriptor, &file) == 0 && S_ISFIFO(file.st_mode) &&
         ioctl(descriptor, FIONREAD, &unread) == 0 && unread > 0;
}

}  // namespace

void hand_over_output() {
  std::fflush(nullptr);
  const auto deadline = Clock::now() + output_patience;
  while ((has_unread_output(STDOUT_FILENO) || has_unread_output(STDERR_FILENO)) && Clock::now() < deadline)
    std::this_thread::sleep_for(1ms);
}

Status Ending::start() {
  const Status set = job_.endpoint.set_handler(ending_handler, [this](const ActiveMessage& call) {
    if (!announced_) status_ = static_cast<int>(call.data.value_or(0));
    announced_ = true;
    hand_over_output();
  });
  return set ? job_.endpoint.set_handler(exit_handler, [this](const ActiveMessage&) { std::_Exit(status_); })
             : set;
}

bool Ending::tell_all(HandlerId handler) {
  Counter answered;
  std::uint64_t calls = 0;
  bool all_accepted = true;
  const CallOptions options{
      .data = status_.load(), .quiet = true, .counter = &answered, .timeout = ending_patience};
  const Clock::time_point start = Clock::now();
  for (int pe = 0; pe < job_.size; ++pe) {
    if (pe == job_.me) continue;
    const Errc status = job_.endpoint.call(job_.pe(pe).peer, handler, Bytes(), {}, options).code();
    if (status == Errc::ok) ++calls;
    all_accepted = all_accepted && (status == Errc::ok || is_departure(status));
  }
  (void)job_.endpoint.wait(answered, calls);
  return all_accepted && Clock::now() - start < ending_patience;
}

void Ending::announce(int status) {
  hand_over_output();
  if (announced_) return;
  status_ = status;
  own_ = announced_ = true;
  tell_all(ending_handler);
}

void Ending::abort(int status) {
  Launcher* const launcher = job_.launcher;
  const bool by_launcher = launcher != nullptr && launcher->passes_on_status;
  // A launcher reaches every PE, without this one having to connect to them all.
  if (by_launcher && !announced_) {
    hand_over_output();
    launcher->abort(status);
  }
  announce(status);
  if (by_launcher && own_) launcher->abort(status_);
  if (!own_) std::this_thread::sleep_for(ending_patience);
  // Only the launcher can end a PE that is stopped, even if that costs the job its status.
  if (!tell_all(exit_handler) && launcher != nullptr && !by_launcher) launcher->abort(status_);
  std::_Exit(status_);
}

}  // namespace sennit::shmem
