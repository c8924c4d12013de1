#pragma once

#include <optional>

#include "base/crypto.hpp"
#include "base/settings.hpp"
#include "inspection/hatch.hpp"
#include "link/hello.hpp"
#include "runtime/attendant.hpp"
#include "runtime/exit_drain.hpp"
#include "runtime/staging.hpp"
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
  detail::Driver& driver() { return *driver_; }
  /// Throws std::bad_alloc.
  [[nodiscard]] Snapshot snapshot() const;

  /// One round of progress. What could not be allocated is tried again in the next.
  void step() noexcept try {
    if (!in_handler_) [[likely]]
      driver_->step();
  } catch (const std::bad_alloc&) {
  }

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

  /// Null unless threads share the endpoint.
  [[nodiscard]] detail::Attendant* attendant() const { return attendant_.get(); }
  Status start_attendant(bool always);
  /// Both are null unless buffers may be on a GPU.
  [[nodiscard]] detail::GpuMemory* gpu() const { return gpu_; }
  [[nodiscard]] detail::Staging* staging() const { return staging_.get(); }
  /// Whether calls need neither a lock nor a look at their buffers.
  [[nodiscard]] bool plain() const { return plain_; }

  /// Runs one of the user's calls, under the lock if there is one.
  template <typename Call>
  auto locked(Call call) -> decltype(call()) {
    const Hold hold(attendant_ != nullptr ? lock() : nullptr);
    return call();
  }

  template <typename Condition>
  Errc wait_until(Duration timeout, Condition done) {
    return attendant_ != nullptr ? attendant_->wait_until(timeout, done) : driver_->run_until(timeout, done);
  }

  /// Wraps a handler so that the calls that it makes are known for what they are.
  Handler guard(Handler handler);
  /// With the lock. Progress cannot nest, so a handler may not cause any.
  [[nodiscard]] bool in_handler() const { return in_handler_; }

  /// Without the lock.
  CloseReport close(Duration timeout, bool buffers_valid);

 private:
  struct Hold {
    explicit Hold(detail::Attendant* locked) : attendant(locked) {}
    Hold(const Hold&) = delete;
    Hold& operator=(const Hold&) = delete;
    ~Hold() {
      if (attendant != nullptr) [[unlikely]]
        attendant->unlock();
    }

    detail::Attendant* attendant;
  };

  /// Null for a handler's thread, which has the lock already.
  detail::Attendant* lock();
  CloseReport drain(Duration timeout, bool buffers_valid);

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
  std::optional<detail::Driver> driver_;
  std::optional<detail::Hatch> hatch_;
  std::unique_ptr<detail::Attendant> attendant_;
  std::optional<detail::ExitDrain> exit_drain_;
  CloseReport report_;
  CloseReport out_of_memory_{{{any_peer, Errc::no_resources}}};
  unsigned polls_served_ = 0;
  bool plain_ = true;
  bool in_handler_ = false;
  std::atomic<std::thread::id> handler_thread_;
};

}  // namespace sennit
