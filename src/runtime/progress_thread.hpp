#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "runtime/driver.hpp"
#include "runtime/gate.hpp"

namespace sennit::detail {

/// An endpoint's lock, and its thread, which works when nobody else does.
///
/// While the program makes no calls, the thread stands in for it: see Gate and Engine::stand_in().
///
/// Once threads share the endpoint, it also makes progress for those that wait. It is then the only one that
/// sleeps on the links. Waiters sleep on a condition variable, or on a descriptor of their own, and it wakes
/// them. It stands back while the user is polling.
class ProgressThread {
 public:
  /// With `always`, it makes progress even when nobody waits.
  static Result<std::unique_ptr<ProgressThread>> start(Engine& engine, Driver& driver, const Reactor& reactor,
                                                       Gate& gate, bool always);

  ProgressThread(Engine& engine, Driver& driver, const Reactor& reactor, Gate& gate, bool always);
  ~ProgressThread() { stop(); }

  /// Around each of the user's calls that the gate stops.
  void lock();
  void unlock();
  /// False if the lock stays taken, as when a signal handler calls exit() from within a call.
  bool lock_is_free();
  /// Ends the thread. Without the lock.
  void stop();

  // The rest is with the lock.

  /// Like Driver::run_until(), and lets other threads in meanwhile.
  template <typename Condition>
  Errc wait_until(Duration timeout, Condition done) {
    const Time start = SystemClock().now();
    const Time deadline = after(start, timeout);
    for (;;) {
      driver_.step();
      if (done()) return Errc::ok;
      if (driver_.take_interrupt()) return Errc::cancelled;
      const Time now = SystemClock().now();
      if (now >= deadline) return Errc::timed_out;
      if (engine_.closed()) return Errc::closed;
      now - start < Driver::spin_before_sleep ? let_others_in() : await_news(deadline);
    }
  }
  /// Also signals descriptor().
  void wake_waiters();

  Result<int> descriptor();
  /// See Endpoint::arm().
  bool arm();

 private:
  /// Takes the mutex for a user's thread, so that the progress thread knows to let it in.
  struct Turn {
    ProgressThread& owner;
    void lock();
    void unlock() { owner.mutex_.unlock(); }
  };

  void run();
  void rouse();
  bool await_absence();
  void stand_by();
  void stand_in();
  bool doze(Duration span);
  void take_over();
  void let_others_in();
  void await_news(Time deadline);
  void announce();
  void ask_for_progress();

  Engine& engine_;
  Driver& driver_;
  const Reactor& reactor_;
  Gate& gate_;
  const bool always_;
  Fd kick_{};        // Ends the thread's sleep on the links.
  Fd descriptor_{};  // Ends the user's sleep.
  std::mutex mutex_;
  std::atomic<int> contenders_{0};
  std::condition_variable_any news_;
  std::condition_variable_any rest_;
  int waiters_ = 0;
  bool armed_ = false;
  bool signalled_ = false;
  bool announced_ = false;  // Since the last arm().
  bool asleep_ = false;
  bool watching_ = false;  // For the program's absence, without the lock.
  bool parked_ = false;    // Until the program makes a call.
  bool stopping_ = false;
  std::uint64_t steps_seen_ = 0;
  std::once_flag stopped_;
  std::thread thread_;
};

}  // namespace sennit::detail
