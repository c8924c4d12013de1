#include "link/stream/service.hpp"

#include <array>

#include "base/os/thread.hpp"

namespace sennit::detail::nic {
namespace {

constexpr Duration standby = 1ms;

void sleep_on(std::span<pollfd> descriptors, Duration span) {
  const Duration::rep nanoseconds = std::clamp<Duration>(span, 0s, 1h).count();
  const timespec timeout{nanoseconds / std::nano::den, nanoseconds % std::nano::den};
  ppoll(descriptors.data(), descriptors.size(), &timeout, nullptr);
}

}  // namespace

Status Service::start() {
  Result<std::thread> thread = start_thread("sennit-nic", [this] { run(); });
  if (!thread) return thread.status();
  thread_ = std::move(*thread);
  return {};
}

Service::~Service() {
  if (!thread_.joinable()) return;
  stopping_ = true;
  // This thread has the lock already if a signal handler has called exit() in the middle of a poll.
  lock();
  for (int held = depth_; held > 0; --held) unlock();
  sockets_.wake();
  thread_.join();
}

void Service::set_user_asleep(bool asleep) {
  user_asleep_ = asleep;
  if (asleep && standing_by_.exchange(false)) sockets_.wake();
}

void Service::run() {
  std::array<pollfd, 1 + max_descriptors> descriptors{{{sockets_.descriptor(), POLLIN, POLLIN}}};
  for (std::uint64_t polls_seen = 0; !stopping_;) {
    standing_by_ = true;  // Before the look at user_asleep_, so that one of the two sides sees the other.
    const std::uint64_t polls = polls_.load(std::memory_order_relaxed);
    const bool attended = std::exchange(polls_seen, polls) != polls && !user_asleep_;
    if (!attended) standing_by_ = false;
    Duration pause = standby;
    if (!attended || descriptors[0].revents != 0) {
      waiting_ = true;
      const std::lock_guard lock(mutex_);
      if (stopping_) return;
      waiting_ = false;
      dozing_ = false;
      try {
        if (descriptors[0].revents != 0) work_.hear();
        if (!attended) {
          pause = work_.serve(std::span(descriptors).subspan<1>());
          // Waking it costs a sender a system call, so after a send it looks again unasked.
          dozing_ = !std::exchange(nudged_, false) && pause > standby;
          if (!dozing_) pause = std::min(pause, standby);
        }
      } catch (const std::bad_alloc&) {
        // It is tried again after the pause.
      }
    }
    // hear() may have swallowed the wake-up that goes with either of these.
    if (stopping_ || (attended && user_asleep_)) continue;
    sleep_on(std::span(descriptors).first(attended ? 1 : descriptors.size()), pause);
  }
}

}  // namespace sennit::detail::nic
