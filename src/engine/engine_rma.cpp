// The user's one-sided calls.

#include "engine/checks.hpp"
#include "engine/engine.hpp"
#include "engine/rma/atomics.hpp"

namespace sennit::detail {
namespace {

Status check(const Atomic& atomic, std::size_t size, std::size_t result_size) {
  const auto bad = [](const char* why) { return Status(Errc::invalid_argument, why); };
  const std::size_t element = atomic_size(atomic.op, atomic.type);
  if (element == 0) return bad("that atomic operation does not apply to that type");
  if (size > max_atomic_size) return past_limit("the size of an atomic operand", size, max_atomic_size);
  if (size == 0 || !is_whole_elements(size, element))
    return bad("an atomic operation needs a whole number of elements, and at least one");
  if ((takes_compare(atomic.op) && atomic.compare.size() != size) || result_size != size) {
    return bad("an atomic operation's operand, compare and result must be equally long");
  }
  return {};
}

/// For an endpoint that has no link with memory to share.
class PrivateAllocation final : public Allocation {
 public:
  // calloc leaves fresh pages untouched.
  explicit PrivateAllocation(std::size_t size) : block_(std::calloc(size + alignment, 1), std::free) {
    if (block_ == nullptr) throw std::bad_alloc();
  }

  [[nodiscard]] std::byte* data() const override {
    return static_cast<std::byte*>(block_.get()) +
           -reinterpret_cast<std::uintptr_t>(block_.get()) % alignment;
  }

 private:
  static constexpr std::size_t alignment = 64 << 10;  // The largest page size.
  std::unique_ptr<void, void (*)(void*)> block_;
};

}  // namespace

Result<Key> Engine::expose(MutableBytes memory, const RegionOptions& options, GpuMemory* gpu) {
  if (closed_) return Errc::closed;
  ++core_.posts;
  return regions_.expose(memory, options, {}, gpu);
}

Result<Allocated> Engine::allocate(std::size_t size, const RegionOptions& options) {
  if (closed_) return Errc::closed;
  std::unique_ptr<Allocation> allocation;
  for (auto link = core_.links.begin(); link != core_.links.end() && allocation == nullptr; ++link) {
    Result<std::unique_ptr<Allocation>> made = (*link)->allocate(size, options.sparse);
    if (!made) return made.status();
    allocation = std::move(*made);
  }
  if (allocation == nullptr) allocation = std::make_unique<PrivateAllocation>(size);
  ++core_.posts;
  const MutableBytes memory(allocation->data(), size);
  const Result<Key> key = regions_.expose(memory, options, std::move(allocation));
  if (!key) return key.status();
  return Allocated{memory, *key};
}

Result<Mapped> Engine::map(Peer peer, Key key) {
  Channel* channel = nullptr;
  if (Status found = find_channel(peer, channel); !found) return found;
  return Windows::map(*channel, key);
}

Status Engine::revoke(Key key) {
  target_.recall(key);
  if (batches_.forget(key)) canceller_.cancel_batches(key);
  const std::optional<std::set<Peer>> guests = regions_.revoke(key);
  if (closed_) return {};
  if (!guests) return Errc::not_found;
  for (const Peer guest : *guests) {
    if (Channel* channel = core_.channels.find(guest))
      core_.channels.post(*channel, wire::Revoked{.key = key});
  }
  return {};
}

template <typename Prepare>
[[gnu::noinline]] Status Engine::request(Peer peer, wire::Request request, const RemoteOptions& options,
                                         Prepare prepare) {
  Channel* channel = nullptr;
  if (Status found = find_channel(peer, channel); !found) return found;
  if ((options.signal && request.action != Operation::put) ||
      (options.data && request.action == Operation::get && (request.flags & wire::Request::batch) == 0)) {
    return {Errc::invalid_argument,
            "only a put takes a signal, and a get takes no data unless it is a batch's"};
  }
  const SendOptions as_send{.context = options.context,
                            .data = options.data,
                            .level = Level::delivered,
                            .quiet = options.quiet,
                            .copy = options.copy && request.action == Operation::put,
                            .fence = options.fence,
                            .unordered = options.unordered,
                            .counter = options.counter,
                            .timeout = options.timeout};
  if (options.data) request.flags |= wire::Request::has_data;
  if (options.signal) request.flags |= wire::Request::signals;
  const auto fill = [&](Send& send) {
    send.access.request = request;
    if (options.signal) send.access.signal = {options.signal->at, options.signal->value, options.signal->add};
    prepare(send);
  };
  return noting_busy(sender_.submit(*channel, request.action, as_send, fill, options.continues));
}

Status Engine::put(Peer to, Remote at, std::span<const Bytes> pieces, const RemoteOptions& options) {
  if (Status checked = check_source(pieces, options.copy); !checked) return checked;
  if (!closed_ && windows_.put(to, at, pieces, options)) return {};
  return request(to, {.action = Operation::put, .at = at, .size = total_size(pieces)}, options,
                 [&](Send& send) { send.bytes = Segments<Bytes>(pieces); });
}

Status Engine::get(Peer from, Remote at, std::span<const MutableBytes> pieces, const RemoteOptions& options) {
  if (Status checked = check_pieces(pieces.size()); !checked) return checked;
  if (!closed_ && windows_.get(from, at, pieces, options)) return {};
  const wire::Request head{
      .action = Operation::get, .flags = wire::Request::fetches, .at = at, .size = total_size(pieces)};
  if (!closed_ && initiator_.fetch_at_once(from, head, {}, pieces, options)) return {};
  return request(from, head, options,
                 [&](Send& send) { send.access.results = Segments<MutableBytes>(pieces); });
}

Status Engine::put_streamed(Peer to, Remote at, Segments<Bytes> bytes, const RemoteOptions& options) {
  if (options.copy) return past_limit("the size of an inject", bytes.size(), max_inject_size);
  return request(to, {.action = Operation::put, .at = at, .size = bytes.size()}, options,
                 [&](Send& send) { send.bytes = std::move(bytes); });
}

Status Engine::get_streamed(Peer from, Remote at, Segments<MutableBytes> buffer,
                            const RemoteOptions& options) {
  initiator_.expect_packed();
  return request(from,
                 {.action = Operation::get, .flags = wire::Request::fetches, .at = at, .size = buffer.size()},
                 options, [&](Send& send) { send.access.results = std::move(buffer); });
}

Result<Batch> Engine::prepare(Key local, Peer peer, Key remote, std::span<const Range> ranges) {
  Channel* channel = nullptr;
  if (Status found = find_channel(peer, channel); !found) return found;
  return batches_.prepare(local, peer, remote, ranges);
}

Status Engine::transfer(Operation action, Batch batch, const Selection& selection,
                        const RemoteOptions& options) {
  if (closed_) return Errc::closed;
  if (options.copy) return {Errc::invalid_argument, "a batch cannot be copied within the call"};
  Result<std::unique_ptr<BatchTransfer>> selected = batches_.select(batch, selection);
  if (!selected) return selected.status();
  const BatchTransfer& it = **selected;
  wire::Request head{.action = action,
                     .flags = wire::Request::batch,
                     .at = {it.remote, it.remote_extent.start},
                     .size = it.remote_extent.size};
  if (action == Operation::get) head.flags |= wire::Request::fetches;
  if (options.data) head.flags |= wire::Request::fenced;
  return request(it.peer, head, options, [&](Send& send) { send.access.batch = std::move(*selected); });
}

Status Engine::atomic(Peer peer, Remote at, const Atomic& atomic,
                      const std::span<const MutableBytes>* results, const RemoteOptions& options) {
  const bool reads = atomic.op == AtomicOp::read;
  const bool fetches = results != nullptr;
  const auto pieces = fetches ? *results : std::span<const MutableBytes>();
  const std::size_t size = reads ? total_size(pieces) : atomic.operand.size();
  if (Status checked = check(atomic, size, fetches ? total_size(pieces) : size); !checked) return checked;
  if (Status checked = check_pieces(pieces.size()); !checked) return checked;
  if (!closed_ && windows_.atomic(peer, at, atomic, size, results, options)) return {};
  const wire::Request head{.action = Operation::atomic,
                           .flags = fetches ? wire::Request::fetches : std::uint8_t{0},
                           .op = atomic.op,
                           .type = atomic.type,
                           .at = at,
                           .size = size};
  const std::array operands{reads ? Bytes() : atomic.operand,
                            takes_compare(atomic.op) ? atomic.compare : Bytes()};
  if (!closed_ && initiator_.fetch_at_once(peer, head, operands, pieces, options)) return {};
  return request(peer, head, options, [&](Send& send) {
    send.keep(core_.memory, operands);
    send.access.results = Segments<MutableBytes>(pieces);
    if (fetches) send.operation = Operation::fetch_atomic;
    // The user cannot see that a quiet atomic is still queued, so it is limited like an inject.
    send.eager_only = options.quiet && !fetches;
  });
}

}  // namespace sennit::detail
