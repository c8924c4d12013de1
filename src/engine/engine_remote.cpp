// The engine's side of the user's one-sided calls.

#include "engine/atomics.hpp"
#include "engine/checks.hpp"
#include "engine/engine.hpp"

namespace sennit::detail {
namespace {

Status check(const Atomic& atomic, std::size_t size, std::size_t result_size) {
  const auto bad = [](const char* why) { return Status(Errc::invalid_argument, why); };
  const std::size_t element = atomic_size(atomic.op, atomic.type);
  if (element == 0) return bad("that atomic operation does not apply to that type");
  if (size > max_atomic_size) return past_limit("the size of an atomic operand", size, max_atomic_size);
  if (size == 0 || size % element != 0)
    return bad("an atomic operation needs a whole number of elements, and at least one");
  if ((takes_compare(atomic.op) && atomic.compare.size() != size) || result_size != size) {
    return bad("an atomic operation's operand, compare and result must be equally long");
  }
  return {};
}

}  // namespace

Result<Key> Engine::expose(MutableBytes memory, const RegionOptions& options) {
  if (closed_) return Errc::closed;
  return regions_.expose(memory, options);
}

Status Engine::revoke(Key key) { return closed_ || regions_.revoke(key) ? Errc::ok : Errc::not_found; }

template <typename Prepare>
Status Engine::request(Peer peer, wire::Request request, const RemoteOptions& options, Prepare prepare) {
  Channel* channel = nullptr;
  if (Status found = find_channel(peer, channel); !found) return found;
  if ((options.signal && request.action != Operation::put) ||
      (options.data && request.action == Operation::get)) {
    return {Errc::invalid_argument, "only a put takes a signal, and a get takes no data"};
  }
  const SendOptions as_send{.context = options.context,
                            .data = options.data,
                            .level = Level::delivered,
                            .quiet = options.quiet,
                            .copy = options.copy && request.action == Operation::put,
                            .fence = options.fence,
                            .counter = options.counter};
  if (options.data) request.flags |= wire::Request::has_data;
  if (options.signal) request.flags |= wire::Request::signals;
  return noting_busy(sender_.submit(*channel, request.action, as_send, [&](Send& send) {
    send.access.request = request;
    if (options.signal) send.access.signal = {options.signal->at, options.signal->value, options.signal->add};
    prepare(send);
  }));
}

Status Engine::put(Peer to, Remote at, std::span<const Bytes> pieces, const RemoteOptions& options) {
  if (Status checked = check_source(pieces, options.copy); !checked) return checked;
  return request(to, {.action = Operation::put, .at = at, .size = total_size(pieces)}, options,
                 [&](Send& send) { send.bytes = Segments<Bytes>(pieces); });
}

Status Engine::get(Peer from, Remote at, std::span<const MutableBytes> pieces, const RemoteOptions& options) {
  if (Status checked = check_pieces(pieces.size()); !checked) return checked;
  return request(
      from, {.action = Operation::get, .flags = wire::Request::fetches, .at = at, .size = total_size(pieces)},
      options, [&](Send& send) { send.access.results = Segments<MutableBytes>(pieces); });
}

Status Engine::atomic(Peer peer, Remote at, const Atomic& atomic,
                      std::optional<std::span<const MutableBytes>> results, const RemoteOptions& options) {
  const bool reads = atomic.op == AtomicOp::read;
  const auto pieces = results.value_or(std::span<const MutableBytes>());
  const std::size_t size = reads ? total_size(pieces) : atomic.operand.size();
  if (Status checked = check(atomic, size, results ? total_size(pieces) : size); !checked) return checked;
  if (Status checked = check_pieces(pieces.size()); !checked) return checked;
  const wire::Request head{.action = Operation::atomic,
                           .flags = results ? wire::Request::fetches : std::uint8_t{0},
                           .op = atomic.op,
                           .type = atomic.type,
                           .at = at,
                           .size = size};
  return request(peer, head, options, [&](Send& send) {
    send.keep(core_.memory, std::array{reads ? Bytes() : atomic.operand,
                                       takes_compare(atomic.op) ? atomic.compare : Bytes()});
    send.access.results = Segments<MutableBytes>(pieces);
    if (results) send.operation = Operation::fetch_atomic;
    // Nothing would tell the user that a quiet one is still waiting for calls, so it is held to an inject's
    // rule.
    send.eager_only = options.quiet && !results;
  });
}

}  // namespace sennit::detail
