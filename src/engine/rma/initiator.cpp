#include "engine/rma/initiator.hpp"

#include "engine/send/order.hpp"
#include "engine/send/slice_turn.hpp"

namespace sennit::detail {

bool RmaInitiator::write(Send& send, bool streamed) {
  Channel& channel = *send.channel;
  const bool fetches = send.access.fetches();
  if (!send.access.started) {
    if (fetches ? channel.rma.reads_open == wire::max_open_reads : channel.tx.paused) return false;
    if (!write_request(send, streamed)) return false;
    if (send.data) channel.tx.credit.spend(0);
    send.access.started = streamed;
  }
  if (send.access.started && !stream(send)) return false;

  ++channel.tx.messages;
  if (fetches) {
    ++channel.rma.reads_open;
    sends_.open_exchange(send, Stage::reading);
  } else {
    ++channel.tx.acks_asked;
    sends_.await_ack(send);
    order::set_role(send, Send::Role::write);
  }
  return true;
}

bool RmaInitiator::fetch_at_once(Peer peer, const wire::Request& request, std::span<const Bytes> operands,
                                 std::span<const MutableBytes> results, const RemoteOptions& options) {
  Channel* channel = core_.channels.find(peer);
  if (channel == nullptr || channel->connection() == nullptr || channel->tx.refusal != Errc::ok ||
      !order::may_start(*channel, {request.action, options.fence, options.unordered}) ||
      channel->rma.remote_keys.contains(request.at.key) || channel->rma.reads_open == wire::max_open_reads ||
      results.size() != 1 || options.data || options.signal || options.fence || options.timeout != forever ||
      !sends_.has_room() || !channel->connection()->send(bytes_of(request), operands)) {
    return false;
  }
  const Operation operation = request.action == Operation::get ? Operation::get : Operation::fetch_atomic;
  Send& send =
      sends_.open(channel, operation, Level::delivered, {options.context, options.counter, options.quiet});
  send.access.request = request;
  send.access.results.assign(results[0]);
  ++channel->tx.messages;
  ++channel->rma.reads_open;
  sends_.open_exchange(send, Stage::reading);
  return true;
}

bool RmaInitiator::write_request(Send& send, bool streamed) {
  const Send::Access& access = send.access;
  wire::Request request = access.request;
  if (streamed) request.flags |= wire::Request::streamed;
  if ((request.flags & wire::Request::depends) != 0)
    request.refusals_seen = wire::Request::count(send.channel->rma.refusals_seen);
  std::array<std::byte, wire::max_request_size> header;
  std::byte* end = store(header.data(), request);
  if (send.data) end = store(end, *send.data);
  if ((request.flags & wire::Request::signals) != 0) end = store(end, access.signal);
  return send.channel->connection()->send(Bytes(header.data(), end),
                                          streamed ? std::span<const Bytes>() : send.bytes.pieces());
}

/// Returns whether the put is all written.
bool RmaInitiator::stream(Send& send) {
  if (!send.orphan && send.bytes.contiguous() &&
      send.source_pin.holds_up(*send.channel->connection(), wire::put_transfer, send.bytes.pieces()[0]))
    return false;
  return (send.orphan || SliceTurn(core_.channels, *send.channel)
                             .write(wire::put_transfer, send.bytes, send.offset, send.bytes.size())) &&
         send.channel->connection()->send(bytes_of(wire::PutEnd{.abandoned = send.orphan ? 1U : 0U}), {});
}

void RmaInitiator::on_fin(Channel& channel, const wire::RmaFin& fin) {
  Send* put = channel.tx.outbox[Stage::queued].front();
  if (put != nullptr && put->source_pin.is_done_by(fin)) put->offset = put->bytes.size();
}

void RmaInitiator::on_rts(Channel& channel, const wire::RmaRts& rts) {
  Send* get = channel.tx.outbox[Stage::reading].front();
  const bool wanted = get != nullptr && !get->orphan;
  if (!wanted || !get->access.results.contiguous() ||
      !get->target_read.start(*channel.connection(), rts, get->access.results.pieces()[0]))
    core_.channels.post(channel, wire::fin_for(rts, !wanted));
}

void RmaInitiator::on_rdma_read(Channel& channel, bool whole) {
  Send* get = channel.tx.outbox[Stage::reading].front();
  if (get == nullptr || get->target_read.read == nullptr) return;  // It was given up while this was spooled.
  if (whole) get->offset = get->access.results.size();
  core_.channels.post(channel, get->target_read.end(whole));
}

bool RmaInitiator::on_refused(Channel& channel, const wire::Refused& refused) {
  const auto status = static_cast<Errc>(refused.status);
  if (!wire::is_refusal(status) || refused.number == 0 || refused.number > channel.tx.acks_asked)
    return false;
  // It is also an ack for everything before it.
  if (!sends_.on_ack(channel, {.count = refused.number - 1})) return false;
  if (wire::is_counted(status)) ++channel.rma.refusals_seen;
  Send* send = channel.tx.outbox[Stage::unacked].front();
  if (send != nullptr && send->number == refused.number) sends_.end(*send, status);
  return true;
}

bool RmaInitiator::on_reply(Channel& channel, Bytes frame) {
  wire::Reply reply;
  if (!take(frame, reply)) return false;
  Send* send = channel.tx.outbox[Stage::reading].front();
  if (send == nullptr) return channel.rma.reads_open > 0;  // Abandoned.
  if (reply.status == Errc::ok && !send->orphan) {
    const std::size_t size = send->access.results.size();
    if (send->offset + frame.size() != size || (send->offset != 0 && !frame.empty())) return false;
    send->access.results.fill(frame);
  } else if (reply.status != Errc::ok && !wire::is_refusal(reply.status)) {
    return false;
  }
  --channel.rma.reads_open;
  if (wire::is_counted(reply.status)) ++channel.rma.refusals_seen;
  sends_.close_exchange(*send, reply.status);
  return true;
}

Sink::Placement RmaInitiator::place(Channel& channel, Slice slice, std::size_t size) {
  const Send* send = channel.tx.outbox[Stage::reading].front();
  if (send == nullptr || send->orphan) return {nullptr, size};
  if (slice.offset != send->offset || size > send->access.results.size() - send->offset) {
    core_.channels.expel(channel, Errc::protocol_error, "it sent a reply that was not asked for");
    return {nullptr, size};
  }
  const MutableBytes into = send->access.results.run(slice.offset, size);
  return {into.data(), into.size()};
}

void RmaInitiator::on_placed(Channel& channel, std::size_t size) {
  channel.tx.outbox[Stage::reading].front()->offset += size;
}

}  // namespace sennit::detail
