#include "runtime/endpoint_impl.hpp"

#include "inspection/witness.hpp"
#include "runtime/cuda.hpp"
#include "runtime/links.hpp"
#include "sennit/settings.hpp"

namespace sennit {

using namespace std::chrono_literals;

namespace {
constexpr Duration exit_patience = 3s;
constexpr Duration silent_close_patience = 5s;
// The kernel does not announce that a peer's host has acknowledged everything.
constexpr Duration drain_check_interval = 2ms;
}  // namespace

Result<std::unique_ptr<Endpoint::Impl>> Endpoint::Impl::open(const EndpointOptions& options) {
  Result<detail::Settings> settings = detail::read_settings(options.settings);
  if (!settings) return settings.status();
  Result<detail::Reactor> reactor = detail::Reactor::create();
  if (!reactor) return reactor.status();
  auto impl = std::make_unique<Impl>(std::move(*settings), options.log, std::move(*reactor));
  Impl& it = *impl;
  for (const std::string& remark : mistyped_settings()) it.log_.warn("{}", remark);

  detail::Host host{it.settings_, it.log_, it.reactor_, it.self_};
  if (!options.listen.empty()) {
    const Result<Address> port = Address::resolve(options.listen);
    if (!port) return port.status();
    if (!port->names_port())
      return Status(Errc::invalid_argument, "listen takes host:port, not an endpoint's address");
    host.listen = detail::Contact::of(*port);
  }
  detail::SystemRandom random;
  auto links = detail::open_links(host, random);
  if (!links) return links.status();
  it.address_ = it.self_.contact.address();
  const detail::Limits limits{.unexpected_bytes = it.settings_.unexpected_limit,
                              .flood_timeout = it.settings_.flood_timeout,
                              .peer_events = options.peer_events};
  it.engine_.emplace(limits, it.log_, random, it.clock_, std::move(links->links));
  it.link_states_ = std::move(links->states);
  if (it.settings_.gpu_buffers) it.gpu_ = detail::cuda_memory();
  if (it.gpu_ != nullptr) {
    it.staging_ = std::make_unique<detail::Staging>(*it.gpu_);
    it.engine_->completions().set_finisher(*it.staging_);
    it.plain_ = false;
  }
  it.exit_drain_.emplace(
      [&it] { (void)it.close(std::min(exit_patience, it.settings_.close_timeout), false); });
  it.driver_.emplace(*it.engine_, it.reactor_, it.clock_, *it.exit_drain_);
  if (it.settings_.inspect) {
    it.hatch_.emplace(it.reactor_, [&it] { return it.snapshot(); });
    if (const Status opened = it.hatch_->open(random.draw<std::uint64_t>()); !opened)
      it.log_.info("`sennit inspect` will not find this endpoint: {}", opened.message());
  }
  if (options.thread_safe || options.background_progress) {
    if (Status started = it.start_attendant(options.background_progress); !started) return started;
  }
  it.log_.info("version {} opened an endpoint at {}", version(), it.address_.location());
  detail::tell_witness(it.settings_.witness);
  return impl;
}

Endpoint::Impl::Impl(detail::Settings settings, detail::UserLog::Taker log, detail::Reactor reactor)
    : settings_(std::move(settings)), log_(settings_.log, std::move(log)), reactor_(std::move(reactor)) {}

Snapshot Endpoint::Impl::snapshot() const {
  Snapshot snapshot = engine_->snapshot();
  snapshot.location = address_.location();
  snapshot.links = link_states_;
  return snapshot;
}

Status Endpoint::Impl::start_attendant(bool always) {
  auto started = detail::Attendant::start(*engine_, *driver_, reactor_, always);
  if (!started) return started.status();
  attendant_ = std::move(*started);
  plain_ = false;
  exit_drain_->ignore_threads();
  return {};
}

[[gnu::noinline]] detail::Attendant* Endpoint::Impl::lock() {
  if (handler_thread_.load(std::memory_order_relaxed) == std::this_thread::get_id()) return nullptr;
  attendant_->lock();
  return attendant_.get();
}

Handler Endpoint::Impl::guard(Handler handler) {
  if (!handler) return handler;
  return [this, inner = std::move(handler)](ActiveMessage& message) {
    const auto leave = [](Impl* impl) {
      impl->in_handler_ = false;
      impl->handler_thread_.store({}, std::memory_order_relaxed);
    };
    const std::unique_ptr<Impl, decltype(leave)> inside(this, leave);
    in_handler_ = true;
    handler_thread_.store(std::this_thread::get_id(), std::memory_order_relaxed);
    inner(message);
  };
}

CloseReport Endpoint::Impl::close(Duration timeout, bool buffers_valid) {
  if (in_forked_child()) return {};
  if (handler_thread_.load(std::memory_order_relaxed) == std::this_thread::get_id()) {
    log_.warn("a handler cannot close its endpoint; call interrupt(), and close when the wait returns");
    return {{{any_peer, Errc::invalid_argument}}};
  }
  if (attendant_ != nullptr) {
    if (!buffers_valid && !attendant_->lock_is_free()) return {};
    attendant_->stop();
  }
  return locked([&] {
    if (attendant_ != nullptr) attendant_->wake_waiters();
    try {
      return engine_->closed() ? report_ : drain(timeout, buffers_valid);
    } catch (const std::bad_alloc&) {
      return std::move(out_of_memory_);
    }
  });
}

CloseReport Endpoint::Impl::drain(Duration timeout, bool buffers_valid) {
  // In a destructor, what the handlers refer to may have gone already.
  engine_->stop_handlers();
  // Answers what has arrived, and learns who has gone already. Not at exit, when a posted buffer may be dead.
  if (buffers_valid) driver_->look();
  if (settings_.report) log_.report(snapshot().to_string());
  detail::Closer& closer = engine_->begin_close(buffers_valid);

  const detail::Time start = clock_.now();
  const auto drained_within = [&](Duration span) {
    const auto done = [&] { return closer.advance(clock_.now()); };
    Errc outcome = Errc::cancelled;
    while (outcome == Errc::cancelled) {
      outcome = driver_->run_until(detail::after(start, span) - clock_.now(), done, drain_check_interval);
    }
    return outcome == Errc::ok;
  };
  if (!drained_within(std::min(timeout, silent_close_patience)) && timeout > silent_close_patience) {
    closer.log_what_remains(silent_close_patience);
    drained_within(timeout);
  }
  report_ = engine_->finish_close();
  hatch_.reset();
  reactor_.shut();
  return report_;
}

}  // namespace sennit
