#pragma once

#include <condition_variable>
#include <deque>
#include <list>
#include <mutex>

#include "buffer.hpp"

namespace sennit::python {

/// An operation, from before it is posted until Python has no more use for it. It is the operation's context.
struct Pending {
  Pending() = default;
  Pending(const Pending&) = delete;
  Pending& operator=(const Pending&) = delete;
  ~Pending();

  /// Once it has ended.
  void release_memory() noexcept;

  // With the GIL.
  std::array<Buffer, 2> buffers;
  std::shared_ptr<void> kept;  ///< A batch's region, or a collective's group.
  std::vector<nb::object> callbacks;
  std::shared_ptr<Pending> self;  ///< From its posting until it is settled.
  bool observed = false;          ///< The program has been told how it ended.

  // With the session's mutex, until it has ended.
  Completion done;
  bool watched = false;
  bool is_event = false;  ///< It is no operation of the endpoint's, and ends with the next event.
  Pending* next = nullptr;
  std::atomic<bool> ended = false;
};

/// A peer's call, on its way to a handler.
struct Call {
  HandlerId id{};
  Peer peer{};
  Ticket ticket{};
  std::optional<std::uint64_t> data;
  std::vector<std::byte> message;
};

/// An endpoint, and the operations that Python has posted to it.
///
/// Any thread may wait. One at a time *leads*: it collects everybody's completions, without the GIL, and the
/// others sleep until it has. Nothing that runs under the endpoint's lock takes the GIL, so callbacks and
/// handlers are left to a thread of Python's, the *dispatcher*, which starts when it is first needed.
///
/// Every public method needs the GIL.
class Session : public std::enable_shared_from_this<Session> {
 public:
  static std::shared_ptr<Session> open(const EndpointOptions& options);
  /// For the interpreter's exit, after which no buffer can be kept alive.
  static void close_all(bool aborting);

  explicit Session(Endpoint endpoint) : endpoint_(std::move(endpoint)) {}

  /// Raises if it is closed.
  Endpoint& endpoint();
  [[nodiscard]] const Address& address() const { return endpoint_.address(); }
  /// For a destructor, which may run during or after the close, or in a forked child.
  template <typename Tidy>
  void tidy(Tidy work) noexcept {
    if (!in_forked_child()) without_gil([&] { work(endpoint_); });
  }

  /// Repeats `call` while it is busy. It is given the endpoint, and may be run without the GIL.
  template <typename Post>
  void post(const std::shared_ptr<Pending>& pending, bool may_take_long, Post call) {
    for (;; await_relief()) {
      Endpoint& it = endpoint();
      // Another thread may settle it as soon as it is accepted.
      pending->self = pending;
      ++in_flight_;
      const Status status = may_take_long ? without_gil([&] { return call(it); }) : call(it);
      if (status) break;
      pending->self.reset();
      --in_flight_;
      if (status != Errc::busy) fail(status);
    }
    // So that the buffers of a program that never waits do not pile up.
    if (in_flight_ > 8) collect();
  }
  /// Whether the latest send to end went to this peer, and ended well.
  [[nodiscard]] bool has_reached(Peer peer) const { return last_reached_ == peer; }
  void await_event(const std::shared_ptr<Pending>& pending);

  /// Makes progress, unless another thread is, and lets go of the buffers of what has ended.
  void collect(int polls = 1);
  /// Returns whether it has ended. Raises what a signal's handler does.
  bool wait(Pending& pending, Duration timeout);
  /// Returns whether it had not ended. It has now.
  bool cancel(Pending& pending);
  /// False if it has ended, and nothing was done.
  bool add_callback(Pending& pending, nb::object callback);
  void set_handler(HandlerId id, nb::object handler);
  [[nodiscard]] const std::map<HandlerId, nb::object>& handlers() const { return handlers_; }

  /// For the dispatcher: sleeps until there is work, and gives it. False after the close.
  bool take_work(std::vector<nb::object>& callbacks, std::vector<std::pair<nb::object, Call>>& calls);

  /// If a signal's handler raises, this aborts.
  CloseReport close(std::optional<Duration> timeout, bool aborting);
  [[nodiscard]] bool closed() const { return closing_; }
  [[nodiscard]] bool in_forked_child() const;

 private:
  using Lock = std::unique_lock<std::mutex>;
  struct Chain {
    void push(Pending& pending);
    Pending* take() { return last = nullptr, std::exchange(first, nullptr); }
    Pending* first = nullptr;
    Pending* last = nullptr;
  };
  static constexpr std::size_t most_events = 1024;

  void require_parent() const;
  void start_dispatcher();
  void await_relief();
  void settle(Pending* first);
  void settle(Lock lock);
  void settle() { settle(Lock(mutex_)); }
  void finish_close();
  // These need the mutex, and not the GIL.
  [[nodiscard]] bool may_lead() const { return !leading_ && !closing_; }
  bool lead(Lock& lock, Duration timeout, int polls = 1);
  void lead_or_follow(Lock& lock, Duration timeout);
  void end(Pending& pending, const Completion& done);
  void note_event(const Completion& event);
  void cancel_dropped_event_waiters();

  Endpoint endpoint_;
  unsigned forks_ = forks_so_far();
  static unsigned forks_so_far();

  // With the GIL.
  std::size_t in_flight_ = 0;
  std::map<HandlerId, nb::object> handlers_;
  Peer last_reached_ = any_peer;
  bool has_dispatcher_ = false;
  bool holding_notices_ = false;

  std::mutex mutex_;  // Never held during a call of the endpoint's, whose handlers take it.
  std::condition_variable led_;
  std::condition_variable work_;
  std::atomic<bool> closing_ = false;
  bool closed_ = false;
  bool leading_ = false;
  std::array<Completion, 64> scratch_;  // The leader's.
  Chain ended_;
  Chain ready_;  // Those that have ended and are watched.
  std::size_t watched_ = 0;
  std::deque<Completion> events_;
  std::deque<Pending*> event_waiters_;
  std::vector<Call> calls_;
};

/// Closes a session when the last of the program's objects that use it has gone.
class Owner {
 public:
  explicit Owner(std::shared_ptr<Session> session) : session_(std::move(session)) {}
  Owner(const Owner&) = delete;
  Owner& operator=(const Owner&) = delete;
  ~Owner();

  [[nodiscard]] Session& session() const { return *session_; }

 private:
  std::shared_ptr<Session> session_;
};

}  // namespace sennit::python
