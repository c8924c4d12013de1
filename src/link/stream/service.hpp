#pragma once

#include <poll.h>

#include <atomic>
#include <mutex>
#include <thread>

#include "base/clock.hpp"
#include "base/os/reactor.hpp"

namespace sennit::detail::nic {

/// The NIC link's lock, and the thread that does for it what the kernel does for TCP: it answers callers,
/// acknowledges, repeats and flushes while the program makes no calls. It never touches the engine.
///
/// While the program polls, the thread looks in once a millisecond and leaves the transports alone. Otherwise
/// it sleeps on them.
class Service {
 public:
  static constexpr std::size_t max_descriptors = 4;

  class Work {
   public:
    /// Deals with the sockets that are ready.
    virtual void hear() = 0;
    /// Deals with the transports and the timers. Returns how long a sleep on `descriptors` may last.
    virtual Duration serve(std::span<pollfd, max_descriptors> descriptors) = 0;

   protected:
    ~Work() = default;
  };

  Service(Work& work, Reactor& sockets) : work_(work), sockets_(sockets) {}
  Service(const Service&) = delete;
  Service& operator=(const Service&) = delete;
  ~Service();

  Status start();

  // The lock is recursive, since the engine writes while it is being handed frames.
  void lock() {
    mutex_.lock();
    ++depth_;
  }
  void unlock() {
    --depth_;
    mutex_.unlock();
  }

  // For the endpoint's thread.
  /// Notes a poll. False if the thread is waiting for the lock, which a spinning caller would keep from it.
  bool may_poll() {
    polls_.store(polls_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
    return !waiting_.load(std::memory_order_relaxed);
  }
  /// With the lock: there may be work or timers that the thread does not know of.
  void nudge() {
    nudged_ = true;
    if (std::exchange(dozing_, false)) sockets_.wake();
  }
  void set_user_asleep(bool asleep);

 private:
  void run();

  Work& work_;
  Reactor& sockets_;
  std::recursive_mutex mutex_;
  int depth_ = 0;
  std::atomic<std::uint64_t> polls_{0};
  std::atomic<bool> waiting_{false};
  std::atomic<bool> user_asleep_{false};
  std::atomic<bool> standing_by_{false};
  std::atomic<bool> stopping_{false};
  bool nudged_ = false;  // Since the thread last served.
  bool dozing_ = false;  // It will not serve again within a millisecond unless it is woken.
  std::thread thread_;
};

}  // namespace sennit::detail::nic
