#include "engine/receive/spool.hpp"

namespace sennit::detail {
namespace {

using wire::Header;
using wire::Kind;

constexpr std::size_t landing_size = 64 << 10;

std::uint64_t cost_of(const Spooled& spooled) { return sizeof spooled + spooled.bytes.size(); }

}  // namespace

Spool::Spool(Core& core, Sink& engine, const Handlers& handlers, const RmaTarget& target,
             const RendezvousReceiver& rendezvous, std::function<void(Channel&)> on_closing)
    : core_(core),
      engine_(engine),
      handlers_(handlers),
      target_(target),
      rendezvous_(rendezvous),
      on_closing_(std::move(on_closing)),
      holding_calls_(core.limits.hold_calls),
      grace_ends_(core.limits.handler_grace > Duration::zero()
                      ? core.deadlines.after(core.limits.handler_grace)
                      : never) {
  for (const auto& link : core_.links) link->attach(engine_);
  if (holding_calls_ || grace_ends_ != never) engage();
}

void Spool::engage() {
  engaged_ = true;
  for (const auto& link : core_.links) link->attach(*this);
}

bool Spool::full() const {
  const Limits& limits = core_.limits;
  return core_.spooled_bytes > limits.spool_bytes &&
         core_.spooled_bytes - limits.spool_bytes > limits.unexpected_bytes;
}

void Spool::release_calls() {
  holding_calls_ = false;
  grace_ends_ = never;
}

Time Spool::tick(Time now) {
  if (now >= grace_ends_) grace_ends_ = never;
  return grace_ends_;
}

bool Spool::must_wait(const std::optional<HandlerId>& handler) const {
  return handler && (holding_calls_ || (grace_ends_ != never && !handlers_.has(*handler)));
}

bool Spool::is_ready(const Channel& channel) const {
  if (channel.spool.entries.empty()) return false;
  // What a dropped peer has left is thrown away, but an RTS only once its transfer has ended.
  return channel.dropped() ? channel.gone() : !must_wait(channel.spool.entries.front().handler);
}

bool Spool::can_replay() const {
  bool any = false;
  if (engaged_) core_.channels.for_each([&](const Channel& channel) { any |= is_ready(channel); });
  return any;
}

bool Spool::replay() {
  bool any = false;
  core_.channels.for_each([&](Channel& channel) {
    while (is_ready(channel)) {
      const Spooled next = std::move(channel.spool.entries.front());
      channel.spool.entries.pop_front();
      core_.spooled_bytes -= cost_of(next);
      if (next.replay) next.replay(next.bytes);
      any = true;
    }
    if (!channel.spool.entries.empty()) return;
    channel.spool.has_messages = channel.spool.blocks_requests = false;
    if (std::exchange(channel.spool.told_to_pause, false)) core_.channels.post(channel, wire::Pause{.on = 0});
    forgive(channel);
  });
  if (core_.spooled_bytes > 0 || holding_calls_ || grace_ends_ != never) return any;
  engaged_ = false;
  for (const auto& link : core_.links) link->attach(engine_);
  return any;
}

/// Stops counting the channel's bytes against Limits::spool_bytes.
void Spool::forgive(Channel& channel) { without_credit_ -= std::exchange(channel.spool.without_credit, 0); }

/// A link cannot stop reading one peer alone, so the peer is asked to stop.
void Spool::slow_down(Channel& channel) {
  if (without_credit_ > core_.limits.spool_bytes && !channel.overdraft.peer_closing &&
      !std::exchange(channel.spool.told_to_pause, true))
    core_.channels.post(channel, wire::Pause{.on = 1});
}

/// Null if the peer has been dropped.
template <typename Replay>
Spooled* Spool::keep(Channel& channel, Bytes bytes, bool on_credit, Replay replay) noexcept try {
  if (channel.dropped()) return nullptr;
  Spooled& kept =
      channel.spool.entries.emplace_back(Spooled{std::move(replay), {bytes.begin(), bytes.end()}});
  core_.spooled_bytes += cost_of(kept);
  if (!on_credit && !channel.overdraft.peer_closing) {
    channel.spool.without_credit += cost_of(kept);
    without_credit_ += cost_of(kept);
  }
  return &kept;
} catch (const std::bad_alloc&) {
  core_.channels.expel(channel, Errc::no_resources, "there is no memory for its message");
  return nullptr;
}

/// Whether a frame that is no message may be acted on now, ahead of what is in the spool.
bool Spool::passes(const Channel& channel, Kind kind, Bytes frame) const {
  if (is_clear(channel) || kind == Kind::starved || kind == Kind::pause) return true;
  // Like a mapped access, a request may pass messages. It may not pass a call, nor what is to be acked first.
  const bool in_turn = !channel.spool.blocks_requests && channel.calls.inbox.empty();
  switch (kind) {
    case Kind::request:
      return in_turn && !target_.needs_program(frame) &&
             !(channel.spool.has_messages &&
               (load<wire::Request>(frame.data()).flags & wire::Request::fenced) != 0);
    case Kind::ranges: return in_turn;
    case Kind::marker: return in_turn && !channel.spool.has_messages;
    case Kind::put_end: return passes_bytes(channel, wire::put_transfer);
    case Kind::rma_rts: {
      wire::RmaRts rts;
      return take(frame, rts) && rts.transfer == wire::put_transfer &&
             passes_bytes(channel, wire::put_transfer);
    }
    case Kind::rma_fin: {
      wire::RmaFin fin;
      return take(frame, fin) && fin.transfer == wire::reply_transfer;
    }
    default: return false;
  }
}

bool Spool::passes_bytes(const Channel& channel, std::uint64_t transfer) const {
  if (is_clear(channel) || channel.dropped()) return true;
  if (transfer != wire::put_transfer)
    return transfer > wire::pushed_transfer && rendezvous_.is_taken_in(transfer);
  return !channel.spool.blocks_requests && channel.rma.incoming_put != nullptr &&
         !RmaTarget::needs_program(*channel.rma.incoming_put);
}

void Spool::on_frame(Peer peer, Bytes frame) {
  Channel& channel = core_.channels.at(peer);
  const Kind kind = frame.empty() ? Kind{} : static_cast<Kind>(frame[0]);
  if ((kind == Kind::message || kind == Kind::rts) && frame.size() >= sizeof(Header)) {
    const auto header = load<Header>(frame.data());
    const auto handler =
        (header.flags & Header::call) != 0 ? std::optional(HandlerId{header.code}) : std::nullopt;
    return is_clear(channel) && !must_wait(handler) ? engine_.on_frame(peer, frame)
                                                    : keep_message(channel, header, handler, frame);
  }
  if (passes(channel, kind, frame)) return engine_.on_frame(peer, frame);

  const bool is_request = kind == Kind::request || kind == Kind::ranges;
  channel.spool.blocks_requests |= is_request || kind == Kind::marker || kind == Kind::put_end;
  if (kind == Kind::closing || kind == Kind::goodbye) {
    on_closing_(channel);
    forgive(channel);
  }
  keep(channel, frame, false, [this, peer](Bytes kept) { engine_.on_frame(peer, kept); });
  if (is_request) slow_down(channel);
}

void Spool::keep_message(Channel& channel, const Header& header, std::optional<HandlerId> handler,
                         Bytes frame) {
  channel.spool.has_messages = true;
  channel.spool.blocks_requests |=
      handler || (header.kind == Kind::message && (header.flags & Header::wants_ack) != 0);
  Spooled* kept =
      keep(channel, frame, true, [this, peer = channel.peer](Bytes bytes) { engine_.on_frame(peer, bytes); });
  if (kept == nullptr) return;
  kept->handler = handler;
  if (header.kind != Kind::rts || (header.flags & Header::pushed) != 0) return;
  // The engine parses the spool's copy, since the peer could still change the link's.
  kept->replay = nullptr;
  store(kept->bytes.data(), header);
  rts_ = kept;
  engine_.on_frame(channel.peer, kept->bytes);
  rts_ = nullptr;
}

Sink::Placement Spool::place(Peer peer, Slice slice, std::size_t size) {
  Channel& channel = core_.channels.at(peer);
  placed_directly_ = passes_bytes(channel, slice.transfer);
  if (placed_directly_) return engine_.place(peer, slice, size);
  try {
    landing_.resize(landing_size);
    return {landing_.data(), std::min(size, landing_size)};
  } catch (const std::bad_alloc&) {
    core_.channels.expel(channel, Errc::no_resources, "there is no memory for its message");
    return {nullptr, size};
  }
}

void Spool::on_placed(Peer peer, Slice slice, std::size_t size) {
  if (placed_directly_) return engine_.on_placed(peer, slice, size);
  Channel& channel = core_.channels.at(peer);
  keep(channel, Bytes(landing_).first(size), slice.transfer == wire::pushed_transfer,
       [this, peer, slice](Bytes kept) { engine_.copy_slice(peer, slice, kept); });
  if (slice.transfer != wire::pushed_transfer) slow_down(channel);
}

void Spool::on_rdma_read(Peer peer, std::uint64_t transfer, bool whole) {
  Channel& channel = core_.channels.at(peer);
  if (passes_bytes(channel, transfer)) return engine_.on_rdma_read(peer, transfer, whole);
  if (whole && transfer > wire::pushed_transfer) rendezvous_.release_sender(transfer);
  keep(channel, {}, true,
       [this, peer, transfer, whole](Bytes) { engine_.on_rdma_read(peer, transfer, whole); });
}

void Spool::on_rdma_op(Peer peer, std::uint64_t id, RdmaOp::End end, Bytes result) {
  Channel& channel = core_.channels.at(peer);
  if (is_clear(channel)) return engine_.on_rdma_op(peer, id, end, result);
  keep(channel, result, false,
       [this, peer, id, end](Bytes kept) { engine_.on_rdma_op(peer, id, end, kept); });
}

void Spool::on_found(Peer peer, const Contact& contact, const Contact& route) {
  Channel& channel = core_.channels.at(peer);
  if (is_clear(channel)) return engine_.on_found(peer, contact, route);
  keep(channel, {}, true, [this, peer, contact, route](Bytes) { engine_.on_found(peer, contact, route); });
}

}  // namespace sennit::detail
