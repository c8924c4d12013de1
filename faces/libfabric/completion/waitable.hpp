#pragma once

#include <rdma/fi_eq.h>

#include <condition_variable>

#include "bindings.hpp"

namespace sennit::provider {

/// 0, or a refusal if it is not a supported kind.
int check_wait_object(fi_wait_obj kind);
/// The refusal for errno.
int no_descriptor();
/// Of a libfabric timeout, which is in milliseconds and, if negative, never passes.
std::chrono::milliseconds time_left(std::chrono::steady_clock::time_point start, int timeout);

/// The waiting side of a completion queue or a counter: an epoll set of its endpoints' descriptors and a
/// doorbell.
///
/// Endpoints join the set only when somebody first sleeps, or if the user has asked for FI_WAIT_FD, because
/// that gives each of them a thread.
class Waitable {
 public:
  Waitable(const Waitable&) = delete;
  Waitable& operator=(const Waitable&) = delete;

  Bindings endpoints;

  /// Before anything else. Returns 0 or a negative error, as do the next two.
  int open(fi_wait_obj kind);
  /// For an endpoint that is bound and enabled.
  int include(Endpoint& endpoint);
  int control(int command, void* argument);
  void exclude(Endpoint& endpoint) const;
  /// fi_trywait: whether it is safe to sleep on the descriptor.
  bool arm();
  /// There is news that came by no endpoint's descriptor.
  void ring() {
    if (std::exchange(armed_, false)) ring_now();
  }

 protected:
  explicit Waitable(std::mutex* mutex) : held_(mutex) {}
  virtual ~Waitable();

  /// Whether a waiter would find something. It makes no progress, and follows the arming.
  virtual bool has_news() = 0;
  /// From any thread.
  void ring_now() const;

  /// Returns 0 once `done` holds, or -FI_ETIMEDOUT after `timeout` milliseconds (never, if that is
  /// negative). The domain's mutex is held on entry, and is released while it waits.
  template <typename Condition>
  int wait_until(int timeout, Condition done) {
    const auto start = std::chrono::steady_clock::now();
    while (!done()) {
      if (const int error = pause(start, timeout)) return error;
    }
    return 0;
  }

 private:
  int pause(std::chrono::steady_clock::time_point start, int timeout);
  int create_descriptors();
  int include_all();
  template <typename Action>
  void released(Action action);

  std::mutex* held_;
  fi_wait_obj kind_ = FI_WAIT_NONE;
  int set_ = -1;
  int bell_ = -1;
  bool including_ = false;
  bool armed_ = false;
  // Arming silences the doorbell, so only one thread sleeps on it, and wakes the others.
  bool has_sleeper_ = false;
  std::condition_variable_any woken_;
};

}  // namespace sennit::provider
