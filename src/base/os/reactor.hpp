#pragma once

#include <cstdint>

#include "base/os/fd.hpp"
#include "sennit/operation.hpp"

namespace sennit::detail {

/// The one epoll set of an endpoint, which all of its links share.
class Reactor {
 public:
  class Handler {
   public:
    /// Notes the readiness for the link's next poll. It must not destroy any handler.
    virtual void on_ready(std::uint32_t events) = 0;

   protected:
    ~Handler() = default;
  };

  static Result<Reactor> create();

  /// Level-triggered. Sets the events if `fd` is there already. False, with errno set, on failure.
  bool watch(const Fd& fd, std::uint32_t events, Handler& handler);
  /// Closing is not enough: a forked child can keep the descriptor alive in the set.
  void forget(const Fd& fd);

  /// Calls the handlers of what is ready, sleeping up to `timeout`. Returns whether anything was.
  bool poll(Duration timeout);
  /// Readable when poll() has something to do.
  [[nodiscard]] int descriptor() const { return epoll_.get(); }
  /// Ends all events, so handlers may be destroyed without forget().
  void shut() { epoll_ = Fd(); }
  /// Ends the current or the next sleep, from any thread.
  void wake();

 private:
  Reactor(Fd epoll, Fd wakeup) : epoll_(std::move(epoll)), wakeup_(std::move(wakeup)) {}

  Fd epoll_;
  Fd wakeup_;
};

}  // namespace sennit::detail
