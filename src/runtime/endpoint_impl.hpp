#pragma once

#include <optional>

#include "base/crypto.hpp"
#include "base/settings.hpp"
#include "runtime/driver.hpp"
#include "runtime/exit_drain.hpp"
#include "sennit/endpoint.hpp"

namespace sennit {

/// An engine, with the real links, clock and log around it.
class Endpoint::Impl {
 public:
  static Result<std::unique_ptr<Impl>> open(const EndpointOptions& options);
  Impl(detail::Settings settings, detail::Reactor reactor);

  [[nodiscard]] const Address& address() const { return address_; }
  [[nodiscard]] const detail::Settings& settings() const { return settings_; }
  [[nodiscard]] bool in_forked_child() const { return exit_drain_->in_forked_child(); }
  detail::Engine& engine() { return *engine_; }
  detail::Driver& driver() { return *driver_; }

  /// One round of progress. What could not be allocated is tried again in the next.
  void step() noexcept try { driver_->step(); } catch (const std::bad_alloc&) {
  }

  CloseReport close(Duration timeout, bool buffers_valid);

  /// Polls that returned waiting completions without making progress.
  unsigned polls_served = 0;

 private:
  detail::Settings settings_;
  detail::StderrLog log_;
  detail::SystemClock clock_;
  detail::Reactor reactor_;
  detail::Contact self_;
  Address address_;
  // These need the links, which need the above.
  std::optional<detail::Engine> engine_;
  std::optional<detail::Driver> driver_;
  std::optional<detail::ExitDrain> exit_drain_;
  CloseReport report_;
};

}  // namespace sennit
