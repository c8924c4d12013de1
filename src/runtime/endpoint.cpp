// The public calls. Each takes the lock if there is one, turns a failed allocation into a status, and hands
// the rest to the engine.

#include "base/shared_memory.hpp"
#include "engine/checks.hpp"
#include "runtime/endpoint_impl.hpp"

namespace sennit {
namespace {

template <typename Impl, typename Call>
auto guarded(Impl& impl, Call call) -> decltype(call()) {
  try {
    return impl.locked(call);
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

// These two are apart, so that the common cases keep their arguments in registers. They are given copies of
// the options, so that a caller into which the common case is inlined need not write those to memory.

template <typename Impl>
[[gnu::noinline]] Status inject_slowly(Impl& impl, Peer to, Tag tag, Bytes message,
                                       const InjectOptions& options) {
  return guarded(impl, [&] { return impl.engine().inject(to, tag, message, options); });
}

template <typename Impl>
[[gnu::noinline]] Status receive_slowly(Impl& impl, Peer from, Tag tag, MutableBytes buffer,
                                        const ReceiveOptions& options) {
  return guarded(impl, [&] {
    if (impl.engine().receive_at_once(from, tag, buffer, options)) return Status();
    return impl.engine().receive(from, tag, std::span<const MutableBytes>(&buffer, 1), options);
  });
}

Status not_from_a_handler() {
  return {Errc::invalid_argument, "a handler may post operations, but may not make this call"};
}

}  // namespace

Result<Endpoint> Endpoint::open(const EndpointOptions& options) try {
  Result<std::unique_ptr<Impl>> impl = Impl::open(options);
  if (!impl) return impl.status();
  return Endpoint(std::move(*impl));
} catch (const std::bad_alloc&) {
  return Errc::no_resources;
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
  return guarded(*impl_, [&]() -> Result<Peer> {
    if (address == Address()) return Status(Errc::invalid_argument, "the address is blank");
    const detail::Contact contact = detail::Contact::of(address);
    if (contact.names_port() && contact.port == 0)
      return Status(Errc::invalid_argument, "nothing can listen at port 0");
    return impl_->engine().add_peer(contact);
  });
}

Result<Address> Endpoint::address_of(Peer peer) const {
  return guarded(*impl_, [&]() -> Result<Address> {
    const std::optional<detail::Contact> contact = impl_->engine().contact_of(peer);
    if (!contact) return Status(Errc::invalid_argument, "this endpoint knows no such peer");
    return contact->address();
  });
}

std::string_view Endpoint::link_to(Peer peer) const noexcept {
  return impl_->locked([&] { return impl_->engine().link_to(peer); });
}

[[gnu::flatten]] Status Endpoint::send(Peer to, Tag tag, Bytes message, const SendOptions& options) {
  return guarded(*impl_, [&] { return impl_->engine().send(to, tag, message, options); });
}

Status Endpoint::send(Peer to, Tag tag, std::span<const Bytes> pieces, const SendOptions& options) {
  return guarded(*impl_, [&] { return impl_->engine().send(to, tag, pieces, options); });
}

[[gnu::flatten]] Status Endpoint::inject(Peer to, Tag tag, Bytes message, const InjectOptions& options) {
  if (impl_->attendant() == nullptr && impl_->engine().inject_at_once(to, tag, message, options)) [[likely]]
    return {};
  InjectOptions copy{.counter = options.counter};
  if (options.data) copy.data = *options.data;
  return inject_slowly(*impl_, to, tag, message, copy);
}

[[gnu::flatten]] Status Endpoint::receive(Peer from, Tag tag, MutableBytes buffer,
                                          const ReceiveOptions& options) {
  if (impl_->attendant() == nullptr && impl_->engine().receive_at_once(from, tag, buffer, options)) [[likely]]
    return {};
  return receive_slowly(*impl_, from, tag, buffer,
                        {options.context, options.ignore, options.quiet, options.counter, options.timeout});
}

Status Endpoint::receive(Peer from, Tag tag, std::span<const MutableBytes> pieces,
                         const ReceiveOptions& options) {
  return guarded(*impl_, [&] { return impl_->engine().receive(from, tag, pieces, options); });
}

[[gnu::noinline]] Status Endpoint::receive_many(Peer from, Tag tag, MutableBytes buffer, std::size_t min_free,
                                                const ReceiveOptions& options) {
  return guarded(*impl_, [&] { return impl_->engine().receive_many(from, tag, buffer, min_free, options); });
}

Status Endpoint::cancel(void* context, const CancelOptions& options) {
  return guarded(*impl_, [&] { return impl_->engine().cancel(context, options); });
}

Result<Envelope> Endpoint::probe(Peer from, Tag tag, std::uint64_t ignore) {
  return guarded(*impl_, [&]() -> Result<Envelope> {
    impl_->step();
    const Result<Claim> found = impl_->engine().probe(from, tag, ignore, false);
    if (!found) return found.status();
    return found->envelope;
  });
}

Result<Claim> Endpoint::claim(Peer from, Tag tag, std::uint64_t ignore) {
  return guarded(*impl_, [&] {
    impl_->step();
    return impl_->engine().probe(from, tag, ignore, true);
  });
}

Status Endpoint::receive(const Claim& claim, MutableBytes buffer, const ReceiveOptions& options) {
  return receive(claim, std::span<const MutableBytes>(&buffer, 1), options);
}

Status Endpoint::receive(const Claim& claim, std::span<const MutableBytes> pieces,
                         const ReceiveOptions& options) {
  return guarded(*impl_, [&] { return impl_->engine().receive(claim, pieces, options, false); });
}

Status Endpoint::discard(const Claim& claim) {
  return guarded(*impl_, [&] { return impl_->engine().receive(claim, {}, {}, true); });
}

Status Endpoint::flush(Peer peer, const FlushOptions& options) {
  return guarded(*impl_, [&] { return impl_->engine().flush(peer, options); });
}

Status Endpoint::watch(Peer peer, void* context) {
  return guarded(*impl_, [&] { return impl_->engine().watch(peer, context); });
}

Result<Key> Endpoint::expose(MutableBytes memory, const RegionOptions& options) {
  return guarded(*impl_, [&] { return impl_->engine().expose(memory, options); });
}

Result<Allocated> Endpoint::allocate(std::size_t size, const RegionOptions& options) {
  return guarded(*impl_, [&]() -> Result<Allocated> {
    // Every page is allocated at once, so asking for more would only wake the kernel's killer.
    if (const std::size_t memory = detail::physical_memory(); size > memory)
      return detail::past_limit("the size of an allocation", size, memory);
    return impl_->engine().allocate(size, options);
  });
}

Status Endpoint::revoke(Key key) {
  return guarded(*impl_, [&] { return impl_->engine().revoke(key); });
}

Status Endpoint::put(Peer to, Remote at, Bytes bytes, const RemoteOptions& options) {
  return put(to, at, std::span<const Bytes>(&bytes, 1), options);
}

Status Endpoint::put(Peer to, Remote at, std::span<const Bytes> pieces, const RemoteOptions& options) {
  return guarded(*impl_, [&] { return impl_->engine().put(to, at, pieces, options); });
}

Status Endpoint::get(Peer from, Remote at, MutableBytes buffer, const RemoteOptions& options) {
  return get(from, at, std::span<const MutableBytes>(&buffer, 1), options);
}

Status Endpoint::get(Peer from, Remote at, std::span<const MutableBytes> pieces,
                     const RemoteOptions& options) {
  return guarded(*impl_, [&] { return impl_->engine().get(from, at, pieces, options); });
}

Status Endpoint::atomic(Peer peer, Remote at, const Atomic& atomic, const RemoteOptions& options) {
  return guarded(*impl_, [&] { return impl_->engine().atomic(peer, at, atomic, {}, options); });
}

Status Endpoint::fetch_atomic(Peer peer, Remote at, const Atomic& atomic, MutableBytes result,
                              const RemoteOptions& options) {
  return fetch_atomic(peer, at, atomic, std::span<const MutableBytes>(&result, 1), options);
}

Status Endpoint::fetch_atomic(Peer peer, Remote at, const Atomic& atomic,
                              std::span<const MutableBytes> pieces, const RemoteOptions& options) {
  return guarded(*impl_, [&] { return impl_->engine().atomic(peer, at, atomic, pieces, options); });
}

Status Endpoint::set_handler(HandlerId id, Handler handler) {
  return guarded(*impl_, [&] {
    return impl_->in_handler() ? not_from_a_handler()
                               : impl_->engine().set_handler(id, impl_->guard(std::move(handler)));
  });
}

Status Endpoint::call(Peer to, HandlerId id, Bytes message, MutableBytes reply, const CallOptions& options) {
  return call(to, id, std::span<const Bytes>(&message, 1), std::span<const MutableBytes>(&reply, 1), options);
}

Status Endpoint::call(Peer to, HandlerId id, std::span<const Bytes> pieces,
                      std::span<const MutableBytes> reply, const CallOptions& options) {
  return guarded(*impl_, [&] { return impl_->engine().call(to, id, pieces, reply, options); });
}

Status Endpoint::reply(Ticket ticket, Bytes message, const ReplyOptions& options) {
  return reply(ticket, std::span<const Bytes>(&message, 1), options);
}

Status Endpoint::reply(Ticket ticket, std::span<const Bytes> pieces, const ReplyOptions& options) {
  return guarded(*impl_, [&] { return impl_->engine().reply(ticket, pieces, options); });
}

[[gnu::flatten]] std::span<Completion> Endpoint::poll(std::span<Completion> scratch) {
  return impl_->locked([&] { return impl_->poll(scratch); });
}

std::span<Completion> Endpoint::wait(std::span<Completion> scratch, Duration timeout) {
  return impl_->locked([&] {
    detail::Engine& engine = impl_->engine();
    if (!engine.completions().empty() || engine.closed() || impl_->in_handler()) return impl_->poll(scratch);
    tolerating([&] {
      impl_->wait_until(timeout, [&] { return !engine.completions().empty() || engine.take_relief(); });
    });
    return engine.completions().pop(scratch);
  });
}

Status Endpoint::wait(const Counter& counter, std::uint64_t total, Duration timeout) {
  return guarded(*impl_, [&]() -> Status {
    const auto reached = [&] { return counter.succeeded.load() + counter.failed.load() >= total; };
    if (impl_->in_handler()) return not_from_a_handler();
    if (impl_->engine().closed()) return reached() ? Errc::ok : Errc::closed;
    return impl_->wait_until(timeout, reached);
  });
}

void Endpoint::interrupt() noexcept {
  impl_->driver().interrupt();
  if (impl_->attendant() != nullptr) impl_->locked([&] { impl_->attendant()->wake_waiters(); });
}

Result<int> Endpoint::descriptor() {
  return guarded(*impl_, [&]() -> Result<int> {
    if (impl_->engine().closed()) return Errc::closed;
    if (impl_->attendant() == nullptr) {
      if (impl_->in_handler()) return not_from_a_handler();
      if (Status started = impl_->start_attendant(false); !started) return started;
    }
    return impl_->attendant()->descriptor();
  });
}

bool Endpoint::arm() {
  return impl_->attendant() != nullptr && impl_->locked([&] {
    return !impl_->engine().closed() && !impl_->in_handler() && impl_->attendant()->arm();
  });
}

CloseReport Endpoint::close(Duration timeout) { return impl_->close(timeout, true); }

CloseReport Endpoint::close() { return close(impl_->settings().close_timeout); }

}  // namespace sennit
