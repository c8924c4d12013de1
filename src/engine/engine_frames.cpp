// Frames from the links. Each is checked here or in the part that gets it.

#include "engine/engine.hpp"

namespace sennit::detail {
namespace {

/// Calls `handle` if the frame is exactly a Frame. Returns false if it is not, or if `handle` does.
template <typename Frame, typename Handle>
bool with(Bytes bytes, Handle handle) {
  if (bytes.size() != sizeof(Frame)) return false;
  if constexpr (std::is_void_v<std::invoke_result_t<Handle, Frame>>) {
    handle(detail::load<Frame>(bytes.data()));
    return true;
  } else {
    return handle(detail::load<Frame>(bytes.data()));
  }
}

Space space_of(const wire::Header& header) {
  if ((header.flags & wire::Header::tagged) == 0) return Space::untagged;
  if ((header.code & wire::Header::for_collective) != 0) return Space::collective;
  return (header.code & wire::Header::for_notice) != 0 ? Space::notice : Space::tagged;
}

Message message_of(Peer peer, const wire::Header& header, std::uint64_t data, std::uint64_t size) {
  const Space space = space_of(header);
  return {space != Space::untagged ? header.tag : 0,   size, data, peer, space,
          (header.flags & wire::Header::has_data) != 0};
}

}  // namespace

std::optional<Peer> Engine::on_hello(const Contact& contact) {
  Channel& channel = *core_.channels.get(core_.channels.directory().intern(contact));
  if (channel.dropped()) return std::nullopt;
  if (!std::exchange(channel.heard, true) && !closed_)
    core_.channels.tell(channel, Operation::peer_joined, Errc::ok);
  return channel.peer;
}

// A closed engine has no receives, so on_frame() and on_frames() need not check closed_.
[[gnu::flatten, gnu::hot]] void Engine::on_frame(Peer peer, Bytes frame) {
  Channel& channel = core_.channels.at(peer);
  const std::span<const Bytes, 1> frames(&frame, 1);
  if (!channel.dropped() && receiver_.deliver_in_order<false>(channel, frames) == 0) [[unlikely]]
    on_other_frames(channel, frames);
}

[[gnu::flatten, gnu::hot]] void Engine::on_frames(Peer peer, std::span<const Bytes> frames) {
  Channel& channel = core_.channels.at(peer);
  while (!frames.empty() && !channel.dropped()) {
    const std::size_t delivered = receiver_.deliver_in_order<false>(channel, frames);
    frames = frames.subspan(delivered > 0 ? delivered : on_other_frames(channel, frames));
  }
}

/// Takes at least the first frame, which is not a plain message for the oldest receive. Returns how many.
template <std::size_t extent>
[[gnu::flatten, gnu::noinline]] std::size_t Engine::on_other_frames(Channel& channel,
                                                                    std::span<const Bytes, extent> frames) {
  if (!frames.front().empty() && static_cast<wire::Kind>(frames.front()[0]) == wire::Kind::message) {
    if (const std::size_t delivered = receiver_.deliver_in_order<true>(channel, frames)) return delivered;
  }
  on_any_frame(channel, frames.front());
  return 1;
}

/// Call after anything that may complete a call's bytes, so that the caller's later frames cannot pass it. It
/// also has a collective post its next receives before their messages are read.
void Engine::dispatch() {
  if (core_.completions.any_due() && !core_.away) [[unlikely]]
    core_.completions.resume_due();
  if (core_.channels.any(Task::dispatch) && !core_.away) [[unlikely]]
    handlers_.dispatch();
}

[[gnu::noinline]] void Engine::on_any_frame(Channel& channel, Bytes frame) {
  if (channel.dropped()) return;
  try {
    const auto kind = frame.empty() ? wire::Kind{} : static_cast<wire::Kind>(frame[0]);
    const bool understood = kind == wire::Kind::message || kind == wire::Kind::rts
                                ? on_message(channel, frame)
                                : on_control(channel, kind, frame);
    if (!understood) core_.channels.expel(channel, Errc::protocol_error, "it sent a bad frame");
  } catch (const std::bad_alloc&) {
    core_.channels.expel(channel, Errc::no_resources, "there is no memory for its message");
  }
  dispatch();
}

[[gnu::noinline]] bool Engine::on_message(Channel& channel, Bytes frame) {
  wire::Header header{};
  std::uint64_t data = 0;
  if (!wire::read_header(frame, header, data)) return false;
  const bool eager = header.kind == wire::Kind::message;
  const bool active = (header.flags & (wire::Header::call | wire::Header::answer)) != 0;
  Arrival arrival{message_of(channel.peer, header, data, frame.size()), frame};
  wire::Rts rts{};
  if (!eager) {
    if (!take(arrival.payload, rts) || !arrival.payload.empty()) return false;
    arrival.message.size = rts.size;
    arrival.pushed = (header.flags & wire::Header::pushed) != 0;
  }
  const std::size_t cost = eager || arrival.pushed ? arrival.message.size : 0;
  if (!channel.rx.credit.covers(cost) || (active && arrival.pushed)) return false;
  channel.rx.credit.spend(cost);
  channel.rx.rendezvous_bytes += arrival.message.size - cost;
  if (closed_) return true;

  if (active) {
    arrival.message.tag = header.tag;
    arrival.message.code = header.code;
    arrival.message.space = Space::untagged;
  }
  if (!eager) arrival.transfer = &rendezvous_receiver_.park(channel, arrival.message, rts, header);
  ++channel.rx.messages;
  if (!eager && spool_.keeps_rts()) [[unlikely]] {
    spool_rts(arrival);
    return true;
  }
  if (!route(channel, header.flags, arrival)) return false;
  if (eager && !active && (header.flags & wire::Header::wants_ack) != 0) core_.channels.owe_ack(channel);
  return true;
}

[[gnu::always_inline]] inline bool Engine::route(Channel& channel, std::uint8_t flags,
                                                 const Arrival& arrival) {
  if ((flags & wire::Header::call) != 0) return handlers_.on_call(channel, arrival);
  if ((flags & wire::Header::answer) != 0) return calls_.on_answer(channel, arrival);
  receiver_.on_message(channel, arrival);
  return true;
}

/// Holds an RTS where no receive or handler finds it, until the spool replays it.
[[gnu::noinline]] void Engine::spool_rts(const Arrival& arrival) {
  unexpected_.hold(arrival, [](Unexpected&) {});
  // This lambda fits inside std::function, so nothing is allocated.
  spool_.keep_rts([this, held = arrival.transfer->holder](Bytes frame) {
    route_spooled(*held, detail::load<wire::Header>(frame.data()).flags);
  });
}

void Engine::route_spooled(Unexpected& held, std::uint8_t flags) {
  Channel& channel = core_.channels.at(held.message.peer);
  try {
    if (closed_ || channel.dropped()) return unexpected_.drop(held);
    if (route(channel, flags,
              {.message = held.message, .payload = {}, .transfer = held.transfer, .held = &held}))
      return dispatch();
    core_.channels.expel(channel, Errc::protocol_error, "it sent a bad frame");
  } catch (const std::bad_alloc&) {
    core_.channels.expel(channel, Errc::no_resources, "there is no memory for its message");
  }
  rendezvous_receiver_.fail(channel, channel.reason());
  unexpected_.drop(held);
}

bool Engine::on_control(Channel& channel, wire::Kind kind, Bytes frame) {
  using namespace wire;
  switch (kind) {
    case Kind::cts:
      return with<Cts>(frame, [&](const auto& it) { return rendezvous_sender_.on_cts(channel, it); });
    case Kind::fin:
      return with<Fin>(frame, [&](const auto& it) { return rendezvous_sender_.on_fin(channel, it); });
    case Kind::rts_cancel:
      return with<RtsCancel>(frame, [&](const auto& it) { receiver_.on_rts_cancel(channel, it); });
    case Kind::ack: return with<Ack>(frame, [&](const auto& it) { return sends_.on_ack(channel, it); });
    case Kind::credit:
      return with<Credit>(frame, [&](const auto& it) { return sender_.on_credit(channel, it); });
    case Kind::starved:
      return with<Starved>(frame, [&](const auto& it) { overdraft_.on_starved(channel, it); });
    case Kind::pause:
      return with<Pause>(frame, [&](const auto& it) {
        channel.tx.paused = it.on != 0 && !closed_;
        core_.channels.schedule(channel, Task::write);
      });
    case Kind::closing:
      return with<Closing>(frame, [&](const auto& it) {
        overdraft_.on_closing(channel);
        monitor_.on_closing(channel, it.messages_received);
      });
    case Kind::goodbye:
      return with<Goodbye>(frame,
                           [&](const auto& it) { monitor_.on_goodbye(channel, it.messages_received); });
    // A closing endpoint ignores these, and its farewell does not confirm them.
    case Kind::marker:
      return closed_ || with<Marker>(frame, [&](const auto&) { core_.channels.owe_ack(channel); });
    case Kind::request: return closed_ || target_.on_request(channel, frame);
    case Kind::ranges: return closed_ || RmaTarget::on_ranges(channel, frame);
    case Kind::put_end:
      return closed_ || with<PutEnd>(frame, [&](const auto& it) { return target_.on_put_end(channel, it); });
    case Kind::refused:
      return with<Refused>(frame, [&](const auto& it) { return initiator_.on_refused(channel, it); });
    case Kind::reply: return initiator_.on_reply(channel, frame);
    case Kind::rma_rts:
      return with<RmaRts>(frame, [&](const auto& it) {
        it.transfer == put_transfer ? target_.on_rts(channel, it) : initiator_.on_rts(channel, it);
      });
    case Kind::rma_fin:
      return with<RmaFin>(frame, [&](const auto& it) {
        it.transfer == put_transfer ? RmaInitiator::on_fin(channel, it) : RmaTarget::on_fin(channel, it);
        core_.channels.schedule(channel, Task::write);
      });
    case Kind::key_grant:
      return with<KeyGrant>(frame, [&](const auto& it) { Offload::on_key_grant(channel, it); });
    case Kind::gpu_grant:
      return with<GpuGrant>(
          frame, [&](const auto& it) { channel.rma.gpu_imports.insert_or_assign(it.key, GpuImport{it}); });
    case Kind::vouch:
      return with<Vouch>(frame, [&](const auto& it) { return rendezvous_receiver_.on_vouch(channel, it); });
    case Kind::revoked:
      return with<Revoked>(frame, [&](const auto& it) {
        channel.rma.remote_keys.erase(it.key);
        channel.rma.gpu_imports.erase(it.key);
        Windows::sweep(channel);
      });
    default: return false;
  }
}

Sink::Placement Engine::place(Peer peer, Slice slice, std::size_t size) {
  Channel& channel = core_.channels.at(peer);
  if (channel.dropped()) return {nullptr, size};
  switch (slice.transfer) {
    case wire::put_transfer: return target_.place(channel, slice, size);
    case wire::reply_transfer: return initiator_.place(channel, slice, size);
    default: return rendezvous_receiver_.place(channel, slice, size);
  }
}

void Engine::copy_slice(Peer peer, Slice slice, Bytes bytes) {
  Channel& channel = core_.channels.at(peer);
  const auto unpack = [&] {
    switch (slice.transfer) {
      case wire::put_transfer: return target_.unpack(channel, slice, bytes);
      case wire::reply_transfer: return initiator_.unpack(channel, slice, bytes);
      default: return rendezvous_receiver_.unpack(channel, slice, bytes);
    }
  };
  if (channel.dropped() || !unpack()) return Sink::copy_slice(peer, slice, bytes);
  ++channel.rx.slices;
  if (slice.transfer >= wire::pushed_transfer) dispatch();
}

void Engine::on_placed(Peer peer, Slice slice, std::size_t size) {
  Channel& channel = core_.channels.at(peer);
  ++channel.rx.slices;
  switch (slice.transfer) {
    case wire::put_transfer: return RmaTarget::on_placed(channel, size);
    case wire::reply_transfer: return initiator_.on_placed(channel, size);
    default: rendezvous_receiver_.on_placed(channel, slice, size);
  }
  dispatch();
}

void Engine::on_rdma_read(Peer peer, std::uint64_t transfer, bool whole) {
  Channel& channel = core_.channels.at(peer);
  if (channel.dropped()) return;
  switch (transfer) {
    case wire::put_transfer: return target_.on_rdma_read(channel, whole);
    case wire::reply_transfer: return initiator_.on_rdma_read(channel, whole);
    default: rendezvous_receiver_.on_rdma_read(channel, transfer, whole);
  }
  dispatch();
}

void Engine::on_rdma_op(Peer peer, std::uint64_t id, RdmaOp::End end, Bytes result) {
  offload_.on_end(core_.channels.at(peer), id, end, result);
}

void Engine::on_window(Peer peer, std::unique_ptr<Window> window) {
  Windows::add(core_.channels.at(peer), std::move(window));
}

void Engine::on_found(Peer peer, const Contact& contact, const Contact& route) try {
  lookups_.on_found(core_.channels.at(peer), contact, route);
} catch (const std::bad_alloc&) {
  core_.channels.expel(core_.channels.at(peer), Errc::no_resources, "there is no memory to connect to it");
}

void Engine::on_moved(Peer peer, std::string_view name) {
  core_.channels.name_link(core_.channels.at(peer), name);
}

void Engine::on_writable(Peer peer) { core_.channels.schedule(core_.channels.at(peer), Task::write); }

void Engine::on_gone(Peer peer, Errc how) {
  Channel& channel = core_.channels.at(peer);
  if (how == Errc::protocol_error) return core_.channels.expel(channel, how, "it broke the link's framing");
  core_.channels.suspect(channel, how);
}

}  // namespace sennit::detail
