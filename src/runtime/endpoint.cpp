// The public calls. Each takes the lock if there is one, turns a failed allocation into a status, and hands
// the rest to the engine.

#include "base/os/shared_memory.hpp"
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

using detail::tolerating;

using Sources = std::span<const Bytes>;
using Targets = std::span<const MutableBytes>;

/// Like guarded(), for a call whose buffers may be on a GPU. `post` is given ones that are not.
template <typename Impl, typename Options, typename Post>
Status with_buffers(Impl& impl, Sources from, Targets into, const Options& options, Post post) {
  return guarded(impl, [&] {
    detail::Staging* staging = impl.staging();
    if (staging == nullptr || !(impl.any_on_gpu(from) || impl.any_on_gpu(into))) [[likely]]
      return post(from, into, options);
    if (Status checked = detail::check_pieces(std::max(from.size(), into.size())); !checked) return checked;
    return staging->run(from, into, options.counter, [&](Sources source, Targets target, Counter* counter) {
      Options changed = options;
      changed.counter = counter;
      return post(source, target, changed);
    });
  });
}

/// The same for a call with one list of pieces. If that is long and on a GPU, `stream` posts it instead.
template <typename Impl, typename Piece, typename Options, typename Post, typename Stream>
Status with_pieces(Impl& impl, std::span<const Piece> pieces, const Options& options, Post post,
                   Stream stream) {
  if (impl.staging() != nullptr && detail::total_size(pieces) > detail::Staging::longest_whole &&
      impl.any_on_gpu(pieces)) [[unlikely]] {
    return guarded(impl, [&] {
      if (Status checked = detail::check_pieces(pieces.size()); !checked) return checked;
      return impl.staging()->stream(pieces, options.counter,
                                    [&](detail::Segments<Piece> segments, Counter* counter) {
                                      Options changed = options;
                                      changed.counter = counter;
                                      return stream(std::move(segments), changed);
                                    });
    });
  }
  if constexpr (std::is_same_v<Piece, Bytes>) {
    return with_buffers(impl, pieces, {}, options,
                        [&](Sources from, Targets, const Options& how) { return post(from, how); });
  } else {
    return with_buffers(impl, {}, pieces, options,
                        [&](Sources, Targets into, const Options& how) { return post(into, how); });
  }
}

template <typename Impl, typename Piece>
bool on_gpu(Impl& impl, Piece piece) {
  return impl.any_on_gpu(std::span<const Piece>(&piece, 1));
}

[[gnu::noinline]] Status needs_host_memory(const char* what) {
  return {Errc::invalid_argument, std::string(what) + " cannot be in GPU memory"};
}

template <typename Impl>
[[gnu::noinline]] Status send_pieces(Impl& impl, Peer to, Tag tag, Sources pieces,
                                     const SendOptions& options) {
  return with_pieces(
      impl, pieces, options,
      [&](Sources from, const SendOptions& how) {
        return from.size() == 1 ? impl.engine().send(to, tag, from[0], how)
                                : impl.engine().send(to, tag, from, how);
      },
      [&](auto from, const SendOptions& how) {
        return impl.engine().send_streamed(to, tag, std::move(from), how);
      });
}

template <typename Impl>
[[gnu::noinline]] Status receive_pieces(Impl& impl, Peer from, Tag tag, Targets pieces,
                                        const ReceiveOptions& options) {
  return with_pieces(
      impl, pieces, options,
      [&](Targets into, const ReceiveOptions& how) {
        if (into.size() == 1 && impl.engine().receive_at_once(from, tag, into[0], how)) return Status();
        return impl.engine().receive(from, tag, into, how);
      },
      [&](auto into, const ReceiveOptions& how) {
        return impl.engine().receive_streamed(from, tag, std::move(into), how);
      });
}

template <typename Impl>
Status post_atomic(Impl& impl, Peer peer, Remote at, const Atomic& atomic, const Targets* results,
                   const RemoteOptions& options) {
  return with_buffers(impl, {}, results != nullptr ? *results : Targets(), options,
                      [&](Sources, Targets into, const RemoteOptions& how) {
                        const Targets* const fetched = results != nullptr ? &into : nullptr;
                        if (impl.staging() == nullptr)
                          return impl.engine().atomic(peer, at, atomic, fetched, how);
                        Atomic brought = atomic;
                        std::array<std::vector<std::byte>, 2> rooms;
                        if (Status copied = impl.staging()->bring(brought.operand, rooms[0]); !copied)
                          return copied;
                        if (Status copied = impl.staging()->bring(brought.compare, rooms[1]); !copied)
                          return copied;
                        return impl.engine().atomic(peer, at, brought, fetched, how);
                      });
}

// The slow paths are not inlined, so that the fast ones keep their arguments in registers. They take copies
// of the options, so that an inlined fast path need not write those to memory.

template <typename Impl>
[[gnu::noinline]] Status inject_slowly(Impl& impl, Peer to, Tag tag, Bytes message,
                                       const InjectOptions& options) {
  if (on_gpu(impl, message)) [[unlikely]]
    return send_pieces(impl, to, tag, {&message, 1},
                       {.data = options.data,
                        .quiet = true,
                        .copy = true,
                        .unordered = options.unordered,
                        .counter = options.counter});
  return guarded(impl, [&] { return impl.engine().inject(to, tag, message, options); });
}

template <typename Impl>
[[gnu::noinline, gnu::flatten]] Status receive_slowly(Impl& impl, Peer from, Tag tag, MutableBytes buffer,
                                                      const ReceiveOptions& options) {
  if (impl.at_once(buffer.data(), [&] { return impl.engine().receive_at_once(from, tag, buffer, options); }))
    return {};
  return receive_pieces(impl, from, tag, {&buffer, 1}, options);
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
  impl_->unwinding() ? abort() : tolerating([&] { (void)close(); });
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
  if (on_gpu(*impl_, message)) [[unlikely]]
    return send_pieces(*impl_, to, tag, {&message, 1}, options);
  return guarded(*impl_, [&] { return impl_->engine().send(to, tag, message, options); });
}

Status Endpoint::send(Peer to, Tag tag, std::span<const Bytes> pieces, const SendOptions& options) {
  return send_pieces(*impl_, to, tag, pieces, options);
}

Status Endpoint::send_packed(Peer to, Tag tag, const Packer& message, const SendOptions& options) {
  return guarded(*impl_, [&] { return impl_->engine().send_packed(to, tag, message, options); });
}

[[gnu::flatten]] Status Endpoint::inject(Peer to, Tag tag, Bytes message, const InjectOptions& options) {
  Impl& impl = *impl_;
  if (impl.at_once(message.data(), [&] { return impl.engine().inject_at_once(to, tag, message, options); }))
      [[likely]]
    return {};
  InjectOptions copy{.counter = options.counter, .unordered = options.unordered};
  if (options.data) copy.data = *options.data;
  return inject_slowly(impl, to, tag, message, copy);
}

[[gnu::flatten]] Status Endpoint::receive(Peer from, Tag tag, MutableBytes buffer,
                                          const ReceiveOptions& options) {
  Impl& impl = *impl_;
  if (impl.at_once(buffer.data(), [&] {
        return impl.engine().receive_at_once(from, tag, buffer, options, false);
      })) [[likely]]
    return {};
  return receive_slowly(impl, from, tag, buffer,
                        {options.context, options.ignore, options.quiet, options.counter, options.timeout});
}

Status Endpoint::receive(Peer from, Tag tag, std::span<const MutableBytes> pieces,
                         const ReceiveOptions& options) {
  return receive_pieces(*impl_, from, tag, pieces, options);
}

Status Endpoint::receive_packed(Peer from, Tag tag, const Unpacker& into, const ReceiveOptions& options) {
  return guarded(*impl_, [&] { return impl_->engine().receive_packed(from, tag, into, options); });
}

[[gnu::noinline]] Status Endpoint::receive_many(Peer from, Tag tag, MutableBytes buffer, std::size_t min_free,
                                                const ReceiveOptions& options) {
  if (on_gpu(*impl_, buffer)) return needs_host_memory("a buffer for many messages");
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
  return with_pieces(
      *impl_, pieces, options,
      [&](Targets into, const ReceiveOptions& how) {
        return impl_->engine().receive(claim, into, how, false);
      },
      [&](auto into, const ReceiveOptions& how) {
        return impl_->engine().receive_streamed(claim, std::move(into), how);
      });
}

Status Endpoint::receive_packed(const Claim& claim, const Unpacker& into, const ReceiveOptions& options) {
  return guarded(*impl_, [&] { return impl_->engine().receive_packed(claim, into, options); });
}

Status Endpoint::discard(const Claim& claim) {
  return guarded(*impl_, [&] { return impl_->engine().receive(claim, {}, {}, true); });
}

Result<Group> Endpoint::create_group(std::span<const Peer> members, std::uint64_t id) {
  return guarded(*impl_, [&] { return impl_->groups().create(members, detail::Contact::of(address()), id); });
}

Status Endpoint::destroy_group(Group group) {
  return guarded(*impl_, [&] { return impl_->groups().destroy(group); });
}

Result<Members> Endpoint::members_of(Group group) const {
  return guarded(*impl_, [&] { return impl_->groups().members_of(group); });
}

[[gnu::flatten]] Status Endpoint::collective(Group group, const Collective& what,
                                             const CollectiveOptions& options) {
  if (on_gpu(*impl_, what.source) || on_gpu(*impl_, what.result)) [[unlikely]]
    return needs_host_memory("a collective's buffers");
  return guarded(*impl_, [&] {
    Status posted = impl_->groups().post(group, what, options);
    impl_->step_now_and_then();
    return posted;
  });
}

Result<Group> Endpoint::shrink(Group group, std::uint64_t new_id, const CollectiveOptions& options,
                               std::uint64_t* flags) {
  return guarded(*impl_, [&] { return impl_->groups().shrink(group, new_id, options, flags); });
}

Status Endpoint::flush(Peer peer, const FlushOptions& options) {
  return guarded(*impl_, [&] { return impl_->engine().flush(peer, options); });
}

Status Endpoint::watch(Peer peer, void* context) {
  return guarded(*impl_, [&] { return impl_->engine().watch(peer, context); });
}

Result<Key> Endpoint::expose(MutableBytes memory, const RegionOptions& options) {
  detail::GpuMemory* gpu = on_gpu(*impl_, memory) ? impl_->gpu() : nullptr;
  if (gpu != nullptr) gpu->prepare(memory.data(), true);
  return guarded(*impl_, [&] { return impl_->engine().expose(memory, options, gpu); });
}

Result<Allocated> Endpoint::allocate(std::size_t size, const RegionOptions& options) {
  return guarded(*impl_, [&]() -> Result<Allocated> {
    // More would only wake the OOM killer.
    if (const std::size_t memory = detail::physical_memory(); size > memory)
      return detail::past_limit("the size of an allocation", size, memory);
    return impl_->engine().allocate(size, options);
  });
}

Result<Mapped> Endpoint::map(Peer peer, Key key) {
  return guarded(*impl_, [&]() -> Result<Mapped> {
    if (impl_->in_handler()) return not_from_a_handler();
    // The region's memfd comes by the control socket, apart from the first answer.
    if (!impl_->engine().closed()) impl_->driver().look();
    return impl_->engine().map(peer, key);
  });
}

Status Endpoint::revoke(Key key) {
  return guarded(*impl_, [&] { return impl_->engine().revoke(key); });
}

Status Endpoint::put(Peer to, Remote at, Bytes bytes, const RemoteOptions& options) {
  return put(to, at, std::span<const Bytes>(&bytes, 1), options);
}

Status Endpoint::put(Peer to, Remote at, std::span<const Bytes> pieces, const RemoteOptions& options) {
  return with_pieces(
      *impl_, pieces, options,
      [&](Sources from, const RemoteOptions& how) { return impl_->engine().put(to, at, from, how); },
      [&](auto from, const RemoteOptions& how) {
        return impl_->engine().put_streamed(to, at, std::move(from), how);
      });
}

Status Endpoint::get(Peer from, Remote at, MutableBytes buffer, const RemoteOptions& options) {
  return get(from, at, std::span<const MutableBytes>(&buffer, 1), options);
}

Status Endpoint::get(Peer from, Remote at, std::span<const MutableBytes> pieces,
                     const RemoteOptions& options) {
  return with_pieces(
      *impl_, pieces, options,
      [&](Targets into, const RemoteOptions& how) { return impl_->engine().get(from, at, into, how); },
      [&](auto into, const RemoteOptions& how) {
        return impl_->engine().get_streamed(from, at, std::move(into), how);
      });
}

Status Endpoint::atomic(Peer peer, Remote at, const Atomic& atomic, const RemoteOptions& options) {
  return post_atomic(*impl_, peer, at, atomic, nullptr, options);
}

Status Endpoint::fetch_atomic(Peer peer, Remote at, const Atomic& atomic, MutableBytes result,
                              const RemoteOptions& options) {
  return fetch_atomic(peer, at, atomic, std::span<const MutableBytes>(&result, 1), options);
}

Status Endpoint::fetch_atomic(Peer peer, Remote at, const Atomic& atomic,
                              std::span<const MutableBytes> pieces, const RemoteOptions& options) {
  return post_atomic(*impl_, peer, at, atomic, &pieces, options);
}

Result<Batch> Endpoint::prepare(Key local, Peer peer, Key remote, std::span<const Range> ranges) {
  return guarded(*impl_, [&] { return impl_->engine().prepare(local, peer, remote, ranges); });
}

Status Endpoint::release(Batch batch) {
  return guarded(*impl_, [&] { return impl_->engine().release(batch); });
}

Status Endpoint::put(Batch batch, const Selection& selection, const RemoteOptions& options) {
  return guarded(*impl_, [&] { return impl_->engine().transfer(Operation::put, batch, selection, options); });
}

Status Endpoint::get(Batch batch, const Selection& selection, const RemoteOptions& options) {
  return guarded(*impl_, [&] { return impl_->engine().transfer(Operation::get, batch, selection, options); });
}

Status Endpoint::set_handler(HandlerId id, Handler handler) {
  return guarded(*impl_, [&] {
    return impl_->in_handler() ? not_from_a_handler()
                               : impl_->engine().set_handler(id, impl_->guard(std::move(handler)));
  });
}

Status Endpoint::hold_notices(bool on) {
  return guarded(*impl_, [&] {
    impl_->engine().hold_notices(on);
    return Status();
  });
}

Status Endpoint::serve() {
  return guarded(*impl_, [&] { return impl_->engine().serve(); });
}

Status Endpoint::call(Peer to, HandlerId id, Bytes message, MutableBytes reply, const CallOptions& options) {
  return call(to, id, std::span<const Bytes>(&message, 1), std::span<const MutableBytes>(&reply, 1), options);
}

Status Endpoint::call(Peer to, HandlerId id, std::span<const Bytes> pieces,
                      std::span<const MutableBytes> reply, const CallOptions& options) {
  return with_buffers(*impl_, pieces, reply, options,
                      [&](Sources from, Targets into, const CallOptions& how) {
                        return impl_->engine().call(to, id, from, into, how);
                      });
}

Status Endpoint::reply(Ticket ticket, Bytes message, const ReplyOptions& options) {
  return reply(ticket, std::span<const Bytes>(&message, 1), options);
}

Status Endpoint::reply(Ticket ticket, std::span<const Bytes> pieces, const ReplyOptions& options) {
  if (impl_->any_on_gpu(pieces)) return needs_host_memory("a reply");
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

Result<Snapshot> Endpoint::snapshot() const {
  return guarded(*impl_, [&]() -> Result<Snapshot> {
    if (impl_->engine().closed()) return Errc::closed;
    return impl_->snapshot();
  });
}

void Endpoint::interrupt() noexcept {
  impl_->driver().interrupt();
  if (impl_->shared()) impl_->locked([&] { impl_->progress_thread().wake_waiters(); });
}

Result<int> Endpoint::descriptor() {
  return guarded(*impl_, [&]() -> Result<int> {
    if (impl_->engine().closed()) return Errc::closed;
    if (impl_->in_handler() && !impl_->shared()) return not_from_a_handler();
    Result<int> descriptor = impl_->progress_thread().descriptor();
    if (descriptor) impl_->gate().raise(detail::Gate::shared);
    return descriptor;
  });
}

bool Endpoint::arm() {
  return impl_->shared() && impl_->locked([&] {
    return !impl_->engine().closed() && !impl_->in_handler() && impl_->progress_thread().arm();
  });
}

CloseReport Endpoint::close(Duration timeout) { return impl_->close(timeout, true); }

void Endpoint::abort() noexcept { impl_->abort(true); }

CloseReport Endpoint::close() { return close(impl_->settings().close_timeout); }

}  // namespace sennit
