#pragma once

#include <optional>

#include "base/crypto/crypto.hpp"
#include "base/settings/settings.hpp"
#include "collective/groups.hpp"
#include "link/hello.hpp"
#include "runtime/exit_drain.hpp"
#include "runtime/gpu/host_memory.hpp"
#include "runtime/gpu/staging.hpp"
#include "runtime/inspection/inspect_socket.hpp"
#include "runtime/progress_thread.hpp"
#include "runtime/tolerating.hpp"
#include "sennit/endpoint.hpp"

namespace sennit {

/// An engine, with the real links, clock and log around it.
class __attribute__((visibility("hidden"))) Endpoint::Impl {
 public:
  static Result<std::unique_ptr<Impl>> open(const EndpointOptions& options);
  Impl(detail::Settings settings, detail::UserLog::Taker log, detail::Reactor reactor);

  [[nodiscard]] const Address& address() const { return address_; }
  [[nodiscard]] const detail::Settings& settings() const { return settings_; }
  [[nodiscard]] bool in_forked_child() const { return exit_drain_->in_forked_child(); }
  detail::Engine& engine() { return *engine_; }
  detail::Groups& groups() { return groups_ ? *groups_ : groups_.emplace(*engine_); }
  detail::Driver& driver() { return *driver_; }
  /// Throws std::bad_alloc.
  [[nodiscard]] Snapshot snapshot() const;

  /// One round of progress. What could not be allocated is tried again in the next.
  void step() noexcept try {
    if (!in_handler_) [[likely]]
      driver_->step();
  } catch (const std::bad_alloc&) {
  }

  /// For a call that can do all its work without progress, so that a loop of those starves nothing.
  void step_now_and_then() noexcept {
    if (++calls_served_ % 16 == 0) [[unlikely]]
      step_apart();
  }
  [[gnu::noinline]] void step_apart() noexcept { step(); }

  std::span<Completion> poll(std::span<Completion> scratch) {
    if (in_handler_) [[unlikely]]
      return {};
    detail::CompletionQueue& completions = engine_->completions();
    if (completions.empty()) [[likely]]
      return completions.collect(scratch, [&] { step(); });
    // Reading the links again for each completion that is collected would only turn expected messages into
    // unexpected ones. But a caller that always has one waiting must not starve them.
    if (scratch.empty() || ++polls_served_ % 16 == 0) step();
    return completions.pop(scratch);
  }

  detail::Gate& gate() { return gate_; }
  detail::ProgressThread& progress_thread() { return *progress_thread_; }
  [[nodiscard]] bool shared() const { return gate_.has(detail::Gate::shared); }

  /// Both are null unless buffers may be on a GPU.
  [[nodiscard]] detail::GpuMemory* gpu() const { return gpu_; }
  [[nodiscard]] detail::Staging* staging() const { return staging_.get(); }
  template <typename Piece>
  [[nodiscard]] bool any_on_gpu(std::span<const Piece> pieces) {
    return gpu_ != nullptr && std::ranges::any_of(pieces, [&](Piece piece) {
             return !piece.empty() && !host_memory_.surely_holds(piece.data()) && ask_gpu(piece.data());
           });
  }
  /// Tries a fast path, if the call needs neither the lock nor staging. If false, nothing happened.
  template <typename Call>
  bool at_once(const void* buffer, Call call) {
    const detail::Gate::Visit visit(gate_);
    if (const unsigned flags = gate_.flags(); flags != 0) [[unlikely]] {
      if (flags != detail::Gate::gpu || !(host_memory_.surely_holds(buffer) || buffer == nullptr))
        return false;
    }
    return call();
  }

  /// Runs one of the user's calls, under the lock if it needs that.
  template <typename Call>
  auto locked(Call call) -> decltype(call()) {
    const detail::Gate::Visit visit(gate_);
    Hold hold;
    if ((gate_.flags() & ~unsigned{detail::Gate::gpu}) != 0 && !pass_gate(hold)) [[unlikely]] {
      if constexpr (std::is_convertible_v<Status, decltype(call())>) {
        return Status(Errc::invalid_argument, not_the_childs);
      } else {
        return decltype(call())();
      }
    }
    return call();
  }

  template <typename Condition>
  Errc wait_until(Duration timeout, Condition done) {
    if (shared()) return progress_thread_->wait_until(timeout, done);
    const auto leave = [](Impl* impl) { impl->end_wait(); };
    const std::unique_ptr<Impl, decltype(leave)> waiting(this, leave);
    gate_.stay(detail::Gate::Stay::waiting);
    return driver_->run_until(timeout, [&] {
      if (shared()) [[unlikely]]
        all_sent_ = !engine_->has_unsent();
      return done();
    });
  }

  /// Wraps a handler so that in_handler() holds while it runs.
  Handler guard(Handler handler);
  /// With the lock. Progress cannot nest, so a handler may not cause any.
  [[nodiscard]] bool in_handler() const { return in_handler_; }

  /// Without the lock.
  CloseReport close(Duration timeout, bool buffers_valid);
  void abort(bool buffers_valid) noexcept;
  /// Whether an exception thrown since the endpoint opened is unwinding the stack.
  [[nodiscard]] bool unwinding() const { return std::uncaught_exceptions() > exceptions_at_open_; }

 private:
  static constexpr const char* not_the_childs =
      "this endpoint is the parent process's; a forked child must open its own";

  struct Hold {
    Hold() = default;
    Hold(const Hold&) = delete;
    Hold& operator=(const Hold&) = delete;
    ~Hold() {
      if (progress_thread != nullptr) [[unlikely]]
        progress_thread->unlock();
    }
    detail::ProgressThread* progress_thread = nullptr;
  };

  /// False if the call is refused.
  bool pass_gate(Hold& hold);
  void stand_in_briefly();
  void end_wait();
  bool ask_gpu(const void* address);
  [[nodiscard]] bool on_handlers_thread() const {
    return handler_thread_.load(std::memory_order_relaxed) == std::this_thread::get_id();
  }
  bool prepare_to_leave(bool buffers_valid);
  void leave_at_exit(detail::ExitDrain::Exit exit);
  void drain(Duration timeout, bool buffers_valid);
  void shut();
  CloseReport copy_report();

  detail::Gate gate_;
  detail::HostMemory host_memory_;
  detail::SystemRandom random_;
  detail::Settings settings_;
  detail::UserLog log_;
  detail::SystemClock clock_;
  detail::Reactor reactor_;
  detail::Identity self_;
  Address address_;
  std::vector<LinkState> link_states_;
  detail::GpuMemory* gpu_ = nullptr;
  std::unique_ptr<detail::Staging> staging_;
  // These need the links, which need the above.
  std::optional<detail::Engine> engine_;
  std::optional<detail::Groups> groups_;
  std::optional<detail::Driver> driver_;
  std::optional<detail::InspectSocket> inspect_socket_;
  std::unique_ptr<detail::Trace> trace_;
  std::unique_ptr<detail::ProgressThread> progress_thread_;
  std::optional<detail::ExitDrain> exit_drain_;
  std::optional<CloseReport> report_;  // Nothing after an abort, or if there was no memory for it.
  CloseReport out_of_memory_{{{any_peer, Errc::no_resources}}};
  Errc unreported_ = Errc::no_resources;
  int exceptions_at_open_ = std::uncaught_exceptions();
  std::uint64_t steps_when_asked_ = 0;
  std::atomic<bool> all_sent_ = false;  // From a thread that waits, to one that is exiting.
  std::atomic<bool> aborting_ = false;  // To a thread that is closing, and so has the lock.
  bool child_warned_ = false;
  std::atomic<bool> opened_ = false;  // Another thread may call exit() before then.
  unsigned polls_served_ = 0;
  unsigned calls_served_ = 0;

  bool in_handler_ = false;
  std::atomic<std::thread::id> handler_thread_;
};

}  // namespace sennit
