#include "link/stream/service_thread.hpp"

#include <sys/eventfd.h>

#include <algorithm>
#include <array>

#include "base/os/thread.hpp"

namespace sennit::detail::stream {
namespace {

constexpr Duration standby = 1ms;
// Waking the thread costs a sender a system call, so after work it looks in this many times unasked.
constexpr int lingering_rounds = 4;

void sleep_on(std::span<pollfd> descriptors, Duration span) {
  const Duration::rep nanoseconds = std::clamp<Duration>(span, 0s, 1h).count();
  const timespec timeout{nanoseconds / std::nano::den, nanoseconds % std::nano::den};
  ppoll(descriptors.data(), descriptors.size(), &timeout, nullptr);
}

}  // namespace

Status ServiceThread::prepare() {
  wakeup_ = Fd(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  return wakeup_ ? Status() : system_failure("create an eventfd");
}

Status ServiceThread::start() noexcept try {
  if (running()) return {};
  Result<std::thread> thread = start_thread("sennit-stream", [this] { run(); });
  if (thread) thread_ = std::move(*thread);
  return thread.status();
} catch (const std::bad_alloc&) {
  return Errc::no_resources;
}

ServiceThread::~ServiceThread() {
  if (!running()) return;
  stopping_ = true;
  // This thread has the lock already if a signal handler has called exit() in the middle of a poll.
  lock();
  for (int held = depth_; held > 0; --held) unlock();
  wake();
  thread_.join();
}

void ServiceThread::wake() { eventfd_write(wakeup_.get(), 1); }

void ServiceThread::set_endpoint_asleep(bool asleep) {
  endpoint_asleep_ = asleep;
  if (asleep && standing_by_.exchange(false)) wake();
}

void ServiceThread::run() {
  std::array<pollfd, 2 + max_descriptors> descriptors{{{wakeup_.get(), POLLIN, 0}, {sockets_, POLLIN, 0}}};
  const pollfd& wakeup = descriptors[0];
  const pollfd& sockets = descriptors[1];
  int quiet_rounds = 0;
  for (std::uint64_t polls_seen = 0; !stopping_;) {
    standing_by_ =
        true;  // Before the look at endpoint_asleep_, so that one of the two threads sees the other.
    const std::uint64_t polls = polls_.load(std::memory_order_relaxed);
    const bool polled = std::exchange(polls_seen, polls) != polls && !endpoint_asleep_;
    if (!polled) standing_by_ = false;
    Duration pause = standby;
    if (!polled || sockets.revents != 0) {
      waiting_ = true;
      const std::lock_guard lock(mutex_);
      if (stopping_) return;
      waiting_ = dozing_ = false;
      quiet_rounds = has_work_ ? 0 : std::min(quiet_rounds + 1, lingering_rounds);
      serving_ = true;
      try {
        if (sockets.revents != 0) work_.serve_sockets();
        if (!polled) pause = work_.serve(std::span(descriptors).subspan<2>());
      } catch (const std::bad_alloc&) {
        // It is tried again after the pause.
      }
      serving_ = has_work_ = false;
      dozing_ = quiet_rounds == lingering_rounds && pause > standby;
      if (!dozing_) pause = std::min(pause, standby);
    }
    sleep_on(std::span(descriptors).first(polled ? 2 : descriptors.size()), pause);
    if (eventfd_t ignored = 0; wakeup.revents != 0) eventfd_read(wakeup.fd, &ignored);
  }
}

}  // namespace sennit::detail::stream
