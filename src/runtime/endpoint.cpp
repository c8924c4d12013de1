// The public calls. Each turns a failed allocation into a status, and hands the rest to the engine.

#include "runtime/endpoint_impl.hpp"

namespace sennit {
namespace {

template <typename Call>
auto guarded(Call call) -> decltype(call()) {
  try {
    return call();
  } catch (const std::bad_alloc&) {
    return Errc::no_resources;
  }
}

/// For progress, which has no one to tell. What could not be allocated is tried again by the next call.
template <typename Call>
void tolerating(Call call) {
  try {
    call();
  } catch (const std::bad_alloc&) {
    return;
  }
}

}  // namespace

Result<Endpoint> Endpoint::open(const EndpointOptions& options) {
  return guarded([&]() -> Result<Endpoint> {
    Result<std::unique_ptr<Impl>> impl = Impl::open(options);
    if (!impl) return impl.status();
    return Endpoint(std::move(*impl));
  });
}

Endpoint::Endpoint(std::unique_ptr<Impl> impl) noexcept : impl_(std::move(impl)) {}

Endpoint::Endpoint(Endpoint&& other) noexcept = default;

Endpoint& Endpoint::operator=(Endpoint&& other) noexcept {
  Endpoint old(std::exchange(impl_, std::move(other.impl_)));
  return *this;
}

Endpoint::~Endpoint() {
  if (impl_ == nullptr) return;
  // A child shares its parent's epoll set and lacks its thread: even tidying up would harm the parent.
  if (impl_->in_forked_child()) {
    [[maybe_unused]] const Impl* abandoned = impl_.release();
    return;
  }
  tolerating([&] { (void)close(); });
}

const Address& Endpoint::address() const noexcept { return impl_->address(); }

Result<Peer> Endpoint::add_peer(const Address& address) {
  return guarded([&]() -> Result<Peer> {
    if (address == Address()) return Status(Errc::invalid_argument, "the address is blank");
    return impl_->engine().add_peer(detail::Contact::of(address));
  });
}

Result<Address> Endpoint::address_of(Peer peer) const {
  return guarded([&]() -> Result<Address> {
    const std::optional<detail::Contact> contact = impl_->engine().contact_of(peer);
    if (!contact) return Status(Errc::invalid_argument, "this endpoint knows no such peer");
    return contact->address();
  });
}

std::string_view Endpoint::link_to(Peer peer) const noexcept { return impl_->engine().link_to(peer); }

[[gnu::flatten]] Status Endpoint::send(Peer to, Tag tag, Bytes message, const SendOptions& options) {
  return guarded([&] { return impl_->engine().send(to, tag, message, options); });
}

Status Endpoint::send(Peer to, Tag tag, std::span<const Bytes> pieces, const SendOptions& options) {
  return guarded([&] { return impl_->engine().send(to, tag, pieces, options); });
}

[[gnu::flatten]] Status Endpoint::inject(Peer to, Tag tag, Bytes message, const InjectOptions& options) {
  return guarded([&] { return impl_->engine().inject(to, tag, message, options); });
}

[[gnu::flatten]] Status Endpoint::receive(Peer from, Tag tag, MutableBytes buffer,
                                          const ReceiveOptions& options) {
  return guarded([&] { return impl_->engine().receive(from, tag, buffer, options); });
}

Status Endpoint::receive(Peer from, Tag tag, std::span<const MutableBytes> pieces,
                         const ReceiveOptions& options) {
  return guarded([&] { return impl_->engine().receive(from, tag, pieces, options); });
}

[[gnu::noinline]] Status Endpoint::receive_many(Peer from, Tag tag, MutableBytes buffer, std::size_t min_free,
                                                const ReceiveOptions& options) {
  return guarded([&] { return impl_->engine().receive_many(from, tag, buffer, min_free, options); });
}

Status Endpoint::cancel(void* context) { return impl_->engine().cancel(context); }

Result<Envelope> Endpoint::probe(Peer from, Tag tag, std::uint64_t ignore) {
  return guarded([&]() -> Result<Envelope> {
    impl_->step();
    const Result<Claim> found = impl_->engine().probe(from, tag, ignore, false);
    if (!found) return found.status();
    return found->envelope;
  });
}

Result<Claim> Endpoint::claim(Peer from, Tag tag, std::uint64_t ignore) {
  return guarded([&] {
    impl_->step();
    return impl_->engine().probe(from, tag, ignore, true);
  });
}

Status Endpoint::receive(const Claim& claim, MutableBytes buffer, const ReceiveOptions& options) {
  return receive(claim, std::span<const MutableBytes>(&buffer, 1), options);
}

Status Endpoint::receive(const Claim& claim, std::span<const MutableBytes> pieces,
                         const ReceiveOptions& options) {
  return guarded([&] { return impl_->engine().receive(claim, pieces, options, false); });
}

Status Endpoint::discard(const Claim& claim) {
  return guarded([&] { return impl_->engine().receive(claim, {}, {}, true); });
}

Status Endpoint::flush(Peer peer, const FlushOptions& options) {
  return guarded([&] { return impl_->engine().flush(peer, options); });
}

Status Endpoint::watch(Peer peer, void* context) {
  return guarded([&] { return impl_->engine().watch(peer, context); });
}

[[gnu::flatten]] std::span<Completion> Endpoint::poll(std::span<Completion> scratch) {
  detail::CompletionQueue& completions = impl_->engine().completions();
  if (completions.empty()) [[likely]]
    return completions.collect(scratch, [&] { impl_->step(); });
  // Reading the links again for each completion that is collected would only turn expected messages into
  // unexpected ones. But a caller that always has one waiting must not starve them.
  if (scratch.empty() || ++impl_->polls_served % 16 == 0) impl_->step();
  return completions.pop(scratch);
}

std::span<Completion> Endpoint::wait(std::span<Completion> scratch, Duration timeout) {
  detail::Engine& engine = impl_->engine();
  if (!engine.completions().empty() || engine.closed()) return poll(scratch);
  tolerating([&] {
    impl_->driver().run_until(timeout, [&] { return !engine.completions().empty() || engine.take_relief(); });
  });
  return engine.completions().pop(scratch);
}

Status Endpoint::wait(const Counter& counter, std::uint64_t total, Duration timeout) {
  const auto reached = [&] { return counter.succeeded.load() + counter.failed.load() >= total; };
  if (impl_->engine().closed()) return reached() ? Errc::ok : Errc::closed;
  return guarded([&] { return Status(impl_->driver().run_until(timeout, reached)); });
}

void Endpoint::interrupt() noexcept { impl_->driver().interrupt(); }

CloseReport Endpoint::close(Duration timeout) { return impl_->close(timeout, true); }

CloseReport Endpoint::close() { return close(impl_->settings().close_timeout); }

}  // namespace sennit
