#include "engine/rma/initiator.hpp"

#include "engine/rma/windows.hpp"
#include "engine/send/order.hpp"
#include "engine/send/slice_turn.hpp"

namespace sennit::detail {
namespace {

void count_bytes(Channel& channel, Operation action, std::uint64_t size) {
  auto& rma = channel.rma;
  (action == Operation::put   ? rma.put_bytes
   : action == Operation::get ? rma.get_bytes
                              : rma.atomic_bytes) += size;
}

}  // namespace

bool RmaInitiator::write(Send& send, bool streamed) {
  Channel& channel = *send.channel;
  const bool fetches = send.access.fetches();
  if (!send.access.started) {
    if (fetches ? channel.rma.reads_open == wire::max_open_reads : channel.tx.paused) return false;
    if (send.access.batch != nullptr && streamed && !list_ranges(send)) return false;
    streamed &= !fetches;
    if (!write_request(send, streamed)) return false;
    if (send.data) channel.tx.credit.spend(0);
    send.access.started = streamed;
  }
  if (send.access.started && !stream(send)) return false;

  ++channel.tx.messages;
  count_bytes(channel, send.access.request.action, send.access.size());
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

/// Returns whether the target has been sent all of a batch's ranges.
bool RmaInitiator::list_ranges(Send& send) {
  Channel& channel = *send.channel;
  BatchTransfer& batch = *send.access.batch;
  const std::vector<Range>& ranges = batch.stream.ranges();
  std::size_t held = ranges.size();
  channel.tx.outbox[Stage::reading].for_each([&](const Send& get) {
    if (get.access.batch != nullptr) held += get.access.batch->listed;
  });
  if (held > max_batch_ranges || channel.tx.paused) return false;
  while (batch.listed < ranges.size()) {
    std::array<wire::Ranges::Entry, max_inject_size / sizeof(wire::Ranges::Entry)> entries;
    const std::size_t count = std::min(entries.size(), ranges.size() - batch.listed);
    std::ranges::transform(std::span(ranges).subspan(batch.listed, count), entries.begin(),
                           [&](const Range& range) {
                             return wire::Ranges::Entry{range.remote - batch.remote_extent.start,
                                                        batch.stream.offset_of(range), range.size};
                           });
    const Bytes body = std::as_bytes(std::span(entries).first(count));
    if (!channel.connection()->send(bytes_of(wire::Ranges{.first = batch.listed, .count = ranges.size()}),
                                    {&body, 1}))
      return false;
    batch.listed += count;
  }
  return true;
}

bool RmaInitiator::copy_mapped(Send& send) {
  // Between turns, other peers are served and the batch can be cancelled.
  constexpr std::uint64_t longest_turn = 4 << 20;
  Channel& channel = *send.channel;
  wire::Request& request = send.access.request;
  BatchTransfer& batch = *send.access.batch;
  // It may have been revoked since the protocol was chosen.
  if (std::byte* const extent = Windows::locate(channel, request)) {
    const std::uint64_t size = std::min(longest_turn, batch.stream.size() - batch.copied);
    batch.copied += size;
    batch.cursor.walk(batch.stream.ranges(), size, [&](const Range& part) {
      std::byte* const here = batch.stream.address_of(part);
      std::byte* const there = extent + (part.remote - request.at.offset);
      request.action == Operation::put ? std::memcpy(there, here, part.size)
                                       : std::memcpy(here, there, part.size);
    });
    std::atomic_thread_fence(std::memory_order_seq_cst);
  }
  // If the window has shut meanwhile, the batch goes to the peer after all, and so fails for the right
  // reason.
  if (batch.copied < batch.stream.size() || Windows::locate(channel, request) == nullptr) {
    core_.channels.schedule(channel, Task::write);
    return false;
  }
  if ((request.flags & (wire::Request::has_data | wire::Request::signals)) == 0) {
    sends_.end(send, Errc::ok);
    return true;
  }
  request.flags = (request.flags & ~wire::Request::fetches) | wire::Request::moved;
  return write(send, false);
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
  count_bytes(*channel, request.action, request.size);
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
  if (access.batch != nullptr)
    end = store(end, wire::BatchBody{access.moved() ? 0 : access.batch->listed, access.size()});
  return send.channel->connection()->send(Bytes(header.data(), end),
                                          streamed ? std::span<const Bytes>() : send.bytes.pieces());
}

/// Returns whether the put is all written.
bool RmaInitiator::stream(Send& send) {
  const auto write_slices = [&](auto& bytes) {
    return SliceTurn(core_.channels, *send.channel)
        .lending(&send.loan)
        .write(wire::put_transfer, bytes, send.offset, bytes.size());
  };
  BatchTransfer* batch = send.access.batch.get();
  Channel& channel = *send.channel;
  const Bytes whole = batch != nullptr
                          ? (send.source_pin.tried || batch->stream.suits_reads(*channel.connection())
                                 ? batch->stream.extent()
                                 : Bytes())
                      : send.bytes.contiguous() ? send.bytes.pieces()[0]
                                                : send.bytes.on_gpu();
  if (!send.orphan && !whole.empty() &&
      send.source_pin.holds_up(zero_copy_, channel, wire::put_transfer, whole,
                               batch != nullptr ? batch->stream.on_gpu() : send.bytes.packed()))
    return false;
  if (send.orphan || (batch != nullptr ? write_slices(batch->stream) : write_slices(send.bytes)))
    return channel.connection()->send(bytes_of(wire::PutEnd{.abandoned = send.orphan ? 1U : 0U}), {});
  sends_.expire_if_unreadable(send);
  return false;
}

void RmaInitiator::on_fin(Channel& channel, const wire::RmaFin& fin) {
  Send* put = channel.tx.outbox[Stage::queued].front();
  if (put != nullptr && put->source_pin.is_done_by(fin)) put->offset = put->access.size();
}

void RmaInitiator::on_rts(Channel& channel, const wire::RmaRts& rts) {
  Send* get = channel.tx.outbox[Stage::reading].front();
  const bool wanted = get != nullptr && !get->orphan;
  std::optional<ReadTarget> into;
  bool on_gpu = false;
  if (const BatchTransfer* batch = wanted ? get->access.batch.get() : nullptr) {
    into = batch->stream.as_read_target(batch->remote_extent.start);
    on_gpu = batch->stream.on_gpu();
  } else if (wanted && get->access.results.contiguous()) {
    into = {get->access.results.pieces()[0]};
  } else if (wanted && !get->access.results.on_gpu().empty()) {
    into = {get->access.results.on_gpu()};
    on_gpu = true;
  }
  using enum ZeroCopy::Outcome;
  const ZeroCopy::Outcome outcome =
      into ? get->target_read.start(zero_copy_, channel, rts, *into, on_gpu) : declined;
  if (outcome == declined) core_.channels.post(channel, wire::fin_for(rts, !wanted));
  if (outcome == copied) end_read(channel, *get, true);
}

void RmaInitiator::on_rdma_read(Channel& channel, bool whole) {
  Send* get = channel.tx.outbox[Stage::reading].front();
  if (get == nullptr || get->target_read.read == nullptr) return;  // It was given up while this was spooled.
  end_read(channel, *get, whole);
}

void RmaInitiator::end_read(Channel& channel, Send& get, bool whole) {
  if (whole) get.offset = get.access.size();
  core_.channels.post(channel, get.target_read.end(whole));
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
    const bool sliced = send->offset != 0 || send->access.batch != nullptr;
    if (send->offset + frame.size() != send->access.size() || (sliced && !frame.empty())) return false;
    send->access.results.fill(frame);
  } else if (reply.status != Errc::ok && !wire::is_refusal(reply.status)) {
    return false;
  }
  --channel.rma.reads_open;
  if (wire::is_counted(reply.status)) ++channel.rma.refusals_seen;
  if (send->access.batch != nullptr && reply.status == Errc::ok && !send->orphan &&
      !send->access.batch->stream.finish())
    reply.status = Errc::no_resources;
  sends_.close_exchange(*send, reply.status);
  return true;
}

Sink::Placement RmaInitiator::place(Channel& channel, Slice slice, std::size_t size) {
  const Send* send = channel.tx.outbox[Stage::reading].front();
  if (send == nullptr || send->orphan) return {nullptr, size};
  if (slice.offset != send->offset || size > send->access.size() - send->offset) {
    core_.channels.expel(channel, Errc::protocol_error, "it sent a reply that was not asked for");
    return {nullptr, size};
  }
  if (send->access.results.packed()) return {landing_.data(), std::min(size, landing_.size())};
  const MutableBytes into = send->access.batch != nullptr ? send->access.batch->stream.room(size)
                                                          : send->access.results.run(slice.offset, size);
  return {into.data(), into.size()};
}

void RmaInitiator::on_placed(Channel& channel, std::size_t size) {
  Send& get = *channel.tx.outbox[Stage::reading].front();
  if (get.access.batch != nullptr) get.access.batch->stream.filled(size);
  if (get.access.results.packed()) get.access.results.unpack(get.offset, Bytes(landing_).first(size));
  get.offset += size;
}

bool RmaInitiator::unpack(Channel& channel, Slice slice, Bytes bytes) {
  Send* get = channel.tx.outbox[Stage::reading].front();
  if (get == nullptr || (get->access.batch == nullptr && !get->access.results.packed())) return false;
  if (bytes.empty() || place(channel, slice, bytes.size()).data == nullptr) return true;
  get->access.batch != nullptr ? get->access.batch->stream.fill(bytes)
                               : get->access.results.unpack(get->offset, bytes);
  get->offset += bytes.size();
  return true;
}

}  // namespace sennit::detail
