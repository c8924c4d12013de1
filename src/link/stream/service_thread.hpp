#pragma once

#include <poll.h>

#include <atomic>
#include <mutex>
#include <span>
#include <thread>

#include "base/clock.hpp"
#include "base/os/fd.hpp"

namespace sennit::detail::stream {

/// The stream link's lock, and the thread that works for the link while the program makes no calls. It
/// finishes dials and writes what is pending. For the NICs it also does what the kernel does for TCP: it
/// answers callers, acknowledges and retransmits. It never touches the engine.
class ServiceThread {
 public:
  static constexpr std::size_t max_descriptors = 6;

  class Work {
   public:
    /// Deals with the sockets that are ready.
    virtual void serve_sockets() = 0;
    /// Deals with the NICs and the timers. Returns how long a sleep on `descriptors` may last.
    virtual Duration serve(std::span<pollfd, max_descriptors> descriptors) = 0;

   protected:
    ~Work() = default;
  };

  /// `sockets` is readable when serve_sockets() is due, or is negative.
  ServiceThread(Work& work, int sockets) : work_(work), sockets_(sockets) {}
  ~ServiceThread();

  /// Takes the descriptor that the thread needs, which may not be there to take when it starts.
  Status prepare();
  /// Does nothing if it is running already.
  Status start() noexcept;
  [[nodiscard]] bool running() const { return thread_.joinable(); }

  // The lock is recursive, since the engine writes while it is being handed a NIC's frames.
  void lock() {
    mutex_.lock();
    ++depth_;
  }
  void unlock() {
    --depth_;
    mutex_.unlock();
  }
  /// With the lock: whether it is this thread that has it.
  [[nodiscard]] bool serving() const { return serving_; }
  /// With the lock: there may be work or timers that the thread does not know of.
  void note_work() {
    has_work_ = true;
    if (std::exchange(dozing_, false)) wake();
  }

  /// The endpoint is about to poll the NICs. For as long as it keeps doing so, the thread leaves them alone.
  /// False if the thread is waiting for the lock, which a caller that spins would keep from it.
  bool may_poll() {
    polls_.store(polls_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
    return !waiting_.load(std::memory_order_relaxed);
  }
  /// While the endpoint sleeps, the NICs are the thread's.
  void set_endpoint_asleep(bool asleep);

 private:
  void run();
  void wake();

  Work& work_;
  int sockets_;
  Fd wakeup_;
  std::recursive_mutex mutex_;
  int depth_ = 0;
  std::atomic<std::uint64_t> polls_{0};
  std::atomic<bool> waiting_{false};
  std::atomic<bool> endpoint_asleep_{false};
  std::atomic<bool> standing_by_{false};
  std::atomic<bool> stopping_{false};
  bool serving_ = false;
  bool has_work_ = false;  // Since the thread last served.
  bool dozing_ = false;    // It will not serve again within a millisecond unless it is woken.
  std::thread thread_;
};

}  // namespace sennit::detail::stream
