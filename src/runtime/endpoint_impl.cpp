#include "runtime/endpoint_impl.hpp"

#include "base/os/shared_memory.hpp"
#include "runtime/gpu/cuda.hpp"
#include "runtime/inspection/witness.hpp"
#include "runtime/links.hpp"
#include "sennit/settings.hpp"

namespace sennit {

using namespace std::chrono_literals;

namespace {
// A server sets its handlers just after it has opened its endpoint, whose thread is answering by then.
constexpr Duration handler_grace = 1s;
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
  detail::Random& random = it.random_;
  auto links = detail::open_links(host, random);
  if (!links) return links.status();
  it.address_ = it.self_.contact.address();
  const std::size_t memory = detail::physical_memory();
  const detail::Limits limits{
      .most_sends = memory / 2 / sizeof(detail::Send),
      .receives = std::max(max_posted_receives, memory / 2 / (sizeof(detail::Receive) + sizeof(Completion))),
      .unexpected_bytes = it.settings_.unexpected_limit,
      .flood_timeout = it.settings_.flood_timeout,
      .stall_warning = it.settings_.stall_warning,
      .handler_grace = options.background_progress ? handler_grace : Duration::zero(),
      .hold_calls = options.hold_calls,
      .keep_receives = options.keep_receives,
      .listening = !options.listen.empty(),
      .peer_events = options.peer_events};
  it.engine_.emplace(limits, it.log_, random, it.clock_, std::move(links->links));
  it.link_states_ = std::move(links->states);
  if (it.settings_.gpu_buffers) it.gpu_ = detail::cuda_memory();
  if (it.gpu_ != nullptr) {
    it.staging_ = std::make_unique<detail::Staging>(*it.gpu_);
    it.engine_->set_gpu(*it.gpu_);
    it.engine_->completions().set_finisher(*it.staging_);
    it.host_memory_.survey();
    it.gate_.raise(detail::Gate::gpu);
  }
  it.exit_drain_.emplace(it.gate_, options.usable_at_exit,
                         [&it](detail::ExitDrain::Exit exit) { it.leave_at_exit(exit); });
  it.driver_.emplace(*it.engine_, it.reactor_, it.clock_, *it.exit_drain_);
  if (it.settings_.inspect) {
    it.inspect_socket_.emplace(it.reactor_, [&it] { return it.snapshot(); });
    if (const Status opened = it.inspect_socket_->open(random.draw<std::uint64_t>()); !opened)
      it.log_.info("`sennit inspect` will not find this endpoint: {}", opened.message());
  }
  if (!it.settings_.trace.empty()) {
    auto trace = detail::Trace::open(it.settings_.trace, random.draw<std::uint32_t>(), it.log_,
                                     [&it] { return it.snapshot(); });
    if (!trace) return trace.status();
    it.trace_ = std::move(*trace);
    it.driver_->set_trace(it.trace_.get());
  }
  if (options.thread_safe || options.background_progress) it.gate_.raise(detail::Gate::shared);
  auto progress_thread = detail::ProgressThread::start(*it.engine_, *it.driver_, it.reactor_, it.gate_,
                                                       options.background_progress);
  if (!progress_thread) return progress_thread.status();
  it.progress_thread_ = std::move(*progress_thread);
  it.opened_ = true;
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

[[gnu::noinline]] bool Endpoint::Impl::pass_gate(Hold& hold) {
  if (gate_.has(detail::Gate::forked)) {
    // A poll has no status to refuse with.
    if (!std::exchange(child_warned_, true)) log_.warn("{}", not_the_childs);
    return false;
  }
  // A handler's thread has the lock already, if there is need of it.
  if (shared() && on_handlers_thread()) return true;
  const bool asked = gate_.has(detail::Gate::asked);
  const bool locks = !gate_.answer();
  if (locks) progress_thread_->lock();
  if (asked && std::exchange(steps_when_asked_, driver_->steps()) == driver_->steps()) stand_in_briefly();
  if (locks) shared() ? void(hold.progress_thread = progress_thread_.get()) : progress_thread_->unlock();
  return true;
}

/// A program whose calls never poll keeps the progress thread out, so those calls do its work.
void Endpoint::Impl::stand_in_briefly() {
  if (in_handler_ || engine_->closed()) return;
  detail::tolerating([&] {
    for (const detail::Time end = clock_.now() + 1ms; driver_->stand_in().worked && clock_.now() < end;) {
    }
  });
}

/// The progress thread parks while the program is in a wait, and must be woken after it.
void Endpoint::Impl::end_wait() {
  gate_.stay(detail::Gate::Stay::none);
  if (!gate_.has(detail::Gate::asked) || gate_.answer()) return;
  progress_thread_->lock();
  progress_thread_->unlock();
}

[[gnu::noinline]] bool Endpoint::Impl::ask_gpu(const void* address) {
  host_memory_.refresh();
  return gpu_->holds(address);
}

Handler Endpoint::Impl::guard(Handler handler) {
  if (!handler) return handler;
  return [this, inner = std::move(handler)](ActiveMessage& message) {
    const auto leave =
        [before = shared() ? std::nullopt
                           : std::optional(gate_.stay(detail::Gate::Stay::in_handler))](Impl* impl) {
          impl->in_handler_ = false;
          impl->handler_thread_.store({}, std::memory_order_relaxed);
          if (before) impl->gate_.stay(*before);
        };
    const std::unique_ptr<Impl, decltype(leave)> inside(this, leave);
    in_handler_ = true;
    handler_thread_.store(std::this_thread::get_id(), std::memory_order_relaxed);
    inner(message);
  };
}

/// Stops the progress thread. False if the endpoint has to be left as it is.
bool Endpoint::Impl::prepare_to_leave(bool buffers_valid) {
  if (on_handlers_thread()) {
    log_.warn("a handler cannot close its endpoint; call interrupt(), and close when the wait returns");
    return false;
  }
  if (!buffers_valid && !progress_thread_->lock_is_free()) return false;
  progress_thread_->stop();
  return true;
}

void Endpoint::Impl::leave_at_exit(detail::ExitDrain::Exit exit) try {
  if (!opened_) return;
  if (exit.from_elsewhere && !shared()) {
    // The endpoint's user thread is still running, so close under it only to save a message.
    if (exit.failing) return;
    gate_.raise(detail::Gate::shared);  // Its later calls take the lock.
    const detail::Time start = clock_.now();
    std::this_thread::sleep_for(10ms);
    while (gate_.occupied()) {
      reactor_.wake();
      std::this_thread::sleep_for(100us);
      // In a wait that thread sends by itself. Any other long call is taken to be stuck.
      const Duration patience = gate_.waiting() ? settings_.close_timeout : 1s;
      if (all_sent_ || clock_.now() - start >= patience) return;
    }
    if (!locked([&] { return !engine_->closed() && engine_->has_unsent(); })) return;
  }
  exit.failing ? abort(false) : void(close(settings_.close_timeout, false));
} catch (const std::bad_alloc&) {
  // Nobody reads the report at exit.
}

CloseReport Endpoint::Impl::close(Duration timeout, bool buffers_valid) {
  if (in_forked_child()) return {};
  if (!prepare_to_leave(buffers_valid)) return {{{any_peer, Errc::invalid_argument}}};
  return locked([&] {
    progress_thread_->wake_waiters();
    if (!engine_->closed()) drain(timeout, buffers_valid);
    return copy_report();
  });
}

void Endpoint::Impl::abort(bool buffers_valid) noexcept {
  if (in_forked_child()) return;
  if (!on_handlers_thread()) aborting_ = true;
  if (!prepare_to_leave(buffers_valid)) return;
  locked([&] {
    progress_thread_->wake_waiters();
    if (engine_->closed()) return;
    engine_->abort(buffers_valid);
    unreported_ = Errc::cancelled;
    shut();
  });
}

CloseReport Endpoint::Impl::copy_report() try {
  if (out_of_memory_.ok()) out_of_memory_ = {{{any_peer, Errc::no_resources}}};
  return report_ ? *report_ : CloseReport{{{any_peer, unreported_}}};
} catch (const std::bad_alloc&) {
  if (out_of_memory_.ok()) throw;  // An empty report would be a lie.
  return std::exchange(out_of_memory_, {});
}

/// Ends even if allocations fail, since the program may free its buffers afterwards.
void Endpoint::Impl::drain(Duration timeout, bool buffers_valid) {
  // In a destructor, what the handlers refer to may have gone already.
  engine_->stop_handlers();
  detail::tolerating([&] {
    // Answers what has arrived and learns who has gone, except at exit, when buffers may be freed.
    if (buffers_valid) driver_->look();
    if (settings_.report) log_.report(snapshot().to_string());
  });
  detail::Closer& closer = engine_->begin_close(buffers_valid);
  const detail::Time start = clock_.now();
  const auto drained_within = [&](Duration span, Duration check_interval) {
    const auto done = [&] { return closer.advance(clock_.now()) || aborting_; };
    const detail::Time deadline = detail::after(start, span);
    Errc outcome = Errc::cancelled;
    do {
      detail::tolerating(
          [&] { outcome = driver_->run_until(deadline - clock_.now(), done, check_interval); });
    } while (outcome == Errc::cancelled && clock_.now() < deadline);
    return outcome == Errc::ok;
  };
  if (!drained_within(std::min(timeout, silent_close_patience), drain_check_interval) &&
      timeout > silent_close_patience) {
    detail::tolerating([&] { closer.log_what_remains(silent_close_patience); });
    drained_within(timeout, 100ms);
  }
  report_ = engine_->finish_close();
  shut();
}

void Endpoint::Impl::shut() {
  if (trace_ != nullptr) trace_->finish();
  inspect_socket_.reset();
  reactor_.shut();
}

}  // namespace sennit
