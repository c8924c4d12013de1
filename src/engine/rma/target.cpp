#include "engine/rma/target.hpp"

#include "engine/rma/atomics.hpp"
#include "engine/send/slice_turn.hpp"

namespace sennit::detail {
namespace {

using wire::Request;

// Past this many uncollected completions, notices keep their credit, and so their senders slow down.
constexpr std::size_t tolerated_backlog = 1024;

bool has(const Request& request, std::uint8_t flag) { return (request.flags & flag) != 0; }

bool follows_unseen_refusal(const Channel& channel, const Request& request) {
  return has(request, Request::depends) &&
         request.refusals_seen != Request::count(channel.rma.refusals_given);
}

bool is_sound_atomic(const Request& request, Bytes body) {
  const std::size_t element = atomic_size(request.op, request.type);
  const std::size_t arrays = request.op == AtomicOp::read ? 0 : takes_compare(request.op) ? 2 : 1;
  return element != 0 && request.size <= max_atomic_size && is_whole_elements(request.size, element) &&
         body.size() == arrays * request.size;
}

template <typename Change>
[[gnu::noinline]] void update_on_gpu(Grant& grant, bool writes, Change change) {
  if (!grant.gpu->update(grant.bytes, writes, std::ref(change))) grant = {Errc::no_resources};
}

/// Has `change` work on the bytes, or on a copy of a GPU's. Fails the grant if that cannot be made.
template <typename Change>
void update_granted(Grant& grant, bool writes, Change change) {
  grant.gpu == nullptr ? change(grant.bytes) : update_on_gpu(grant, writes, change);
}

void apply(const Request& request, Grant& target, Bytes body, std::byte* old) {
  update_granted(target, request.op != AtomicOp::read, [&](MutableBytes bytes) {
    apply_atomic(request.op, request.type, bytes, body.data(), body.data() + body.size() / 2, old);
  });
}

bool write_reply(Connection& connection, Errc status, Bytes bytes) {
  return connection.send(bytes_of(wire::Reply{.status = status}), std::span(&bytes, 1));
}

void end_loan(Channel& channel) {
  if (channel.rma.loan != 0) channel.connection()->release(std::exchange(channel.rma.loan, 0));
}

}  // namespace

bool RmaTarget::on_request(Channel& channel, Bytes frame) {
  Request request;
  if (!take(frame, request)) return false;
  channel.rma.incoming_put.reset();  // Only a peer that is exiting leaves one unfinished.
  return (request.flags & ~(Request::depends | Request::fenced)) == Request::fetches
             ? on_fetch(channel, request, frame)
             : on_other(channel, request, frame);
}

/// A get, or an atomic that fetches and does nothing besides. Its initiator is waiting.
bool RmaTarget::on_fetch(Channel& channel, const Request& request, Bytes body) {
  const bool atomic = request.action == Operation::atomic;
  if (atomic ? !is_sound_atomic(request, body) : request.action != Operation::get || !body.empty())
    return false;
  Grant target = regions_.grant(request.at, request.size,
                                {.reads = true, .writes = atomic && request.op != AtomicOp::read});
  if (follows_unseen_refusal(channel, request)) [[unlikely]]
    target = {Errc::after_failure};
  if (target.shareable != nullptr) share(channel, target);
  ++channel.rx.messages;
  if (!atomic) return reply(channel, target);
  std::array<std::byte, max_atomic_size> old;
  apply(request, target, body, old.data());
  count(target);
  return reply(channel, {target.status, MutableBytes(old).first(target.bytes.size())});
}

[[gnu::noinline]] bool RmaTarget::on_other(Channel& channel, const Request& request, Bytes frame) {
  Incoming incoming;
  incoming.request = request;
  incoming.size = request.size;
  if ((has(request, Request::has_data) && !take(frame, incoming.data)) ||
      (has(request, Request::signals) && !take(frame, incoming.signal))) {
    return false;
  }
  if (has(request, Request::has_data)) {
    if (!channel.rx.credit.covers(0)) return false;
    channel.rx.credit.spend(0);
  }
  core_.completions.make_room();
  check(incoming);
  // The window was on an earlier region that had this key.
  if (const Shareable* owned = incoming.target.shareable;
      has(request, Request::moved) && (owned == nullptr || !owned->guests.contains(channel.peer)))
    incoming.target = {Errc::bad_key};
  if (follows_unseen_refusal(channel, request)) incoming.target = {Errc::after_failure};
  for (const Grant* grant : {&incoming.target, &incoming.signal_target}) share(channel, *grant);

  if (has(request, Request::batch)) return on_batch(channel, incoming, frame);
  if (request.action == Operation::atomic) return on_atomic(channel, incoming, frame);
  if (request.action != Operation::put) return false;
  GpuMemory* const gpu = incoming.target.gpu;
  if (has(request, Request::streamed)) {
    if (gpu != nullptr) zero_copy_peers_.insert(channel.peer);
    if (gpu != nullptr) incoming.ranges = std::make_unique<RangeStream>(incoming.target.bytes, *gpu);
    channel.rma.incoming_put = std::make_unique<Incoming>(std::move(incoming));
    return frame.empty();
  }
  if (frame.size() != request.size) return false;
  if (gpu == nullptr) {
    copy_once(incoming.target.bytes.data(), frame.first(incoming.target.bytes.size()));
  } else if (!gpu->write(incoming.target.bytes.data(), frame)) {
    incoming.target = {Errc::no_resources};
  }
  finish(channel, incoming);
  acknowledge(channel, incoming.target.status);
  return true;
}

bool RmaTarget::share(Channel& channel, const Grant& grant) {
  Shareable* owned = grant.shareable;
  if (owned == nullptr) return false;
  if (owned->guests.contains(channel.peer)) return true;
  if (!core_.channels.reach(channel)) return false;
  const Terms& terms = *regions_.find_terms(grant.key);
  const bool registered = channel.connection()->register_region({owned->allocation->data(), terms.size},
                                                                terms, owned->memory_region);
  if (!registered && !channel.connection()->share(*owned->allocation)) return false;
  owned->guests.insert(channel.peer);
  if (!registered || owned->memory_region->remote_key.address == 0) return true;
  core_.channels.post(channel, wire::KeyGrant{.readable = terms.readable,
                                              .writable = terms.writable,
                                              .key = terms.key,
                                              .base = terms.base,
                                              .size = terms.size,
                                              .remote_key = owned->memory_region->remote_key});
  return true;
}

void RmaTarget::count(const Grant& grant) {
  for (Counter* counter : grant.counters) core_.completions.count(counter, Errc::ok);
}

void RmaTarget::check(Incoming& incoming) const {
  const Request& request = incoming.request;
  const bool writes = request.action == Operation::put ||
                      (request.action == Operation::atomic && request.op != AtomicOp::read);
  const bool reads = has(request, Request::fetches) || request.action == Operation::get;
  incoming.target = regions_.grant(request.at, request.size, {reads, writes});
  if (!has(request, Request::signals)) return;
  incoming.signal_target =
      regions_.grant(incoming.signal.at, sizeof(std::uint64_t), {.reads = false, .writes = true});
  if (incoming.target.status == Errc::ok && incoming.signal_target.status != Errc::ok)
    incoming.target = incoming.signal_target;
}

bool RmaTarget::on_atomic(Channel& channel, Incoming& incoming, Bytes body) {
  const Request& request = incoming.request;
  if (!is_sound_atomic(request, body)) return false;
  std::array<std::byte, max_atomic_size> old;
  apply(request, incoming.target, body, old.data());
  finish(channel, incoming);
  if (has(request, Request::fetches))
    return reply(channel, {incoming.target.status, MutableBytes(old).first(incoming.target.bytes.size())});
  acknowledge(channel, incoming.target.status);
  return true;
}

Sink::Placement RmaTarget::place(Channel& channel, Slice slice, std::size_t size) {
  Incoming* put = channel.rma.incoming_put.get();
  if (put == nullptr || !regions_.holds(put->target)) return {nullptr, size};
  if (slice.offset != put->placed || size > put->size - put->placed) {
    core_.channels.expel(channel, Errc::protocol_error, "it put more than it had announced");
    return {nullptr, size};
  }
  if (put->ranges == nullptr) return {put->target.bytes.data() + put->placed, size};
  const MutableBytes room = put->ranges->room(size);
  return {room.data(), room.size()};
}

void RmaTarget::on_placed(Channel& channel, std::size_t size) {
  Incoming& put = *channel.rma.incoming_put;
  if (put.ranges != nullptr) put.ranges->filled(size);
  put.placed += size;
}

void RmaTarget::on_rts(Channel& channel, const wire::RmaRts& rts) {
  Incoming* put = channel.rma.incoming_put.get();
  const bool wanted = put != nullptr && regions_.holds(put->target);
  if (wanted) zero_copy_peers_.insert(channel.peer);
  std::optional<ReadTarget> into;
  if (wanted) into = put->ranges != nullptr ? put->ranges->as_read_target(0) : ReadTarget{put->target.bytes};
  using enum ZeroCopy::Outcome;
  const ZeroCopy::Outcome outcome =
      into && core_.channels.reach(channel)
          ? put->target_read.start(zero_copy_, channel, rts, *into, put->target.gpu != nullptr)
          : declined;
  if (outcome == declined) core_.channels.post(channel, wire::fin_for(rts, !wanted));
  if (outcome == copied) end_read(channel, true);
}

void RmaTarget::on_rdma_read(Channel& channel, bool whole) {
  // It may have been given up while this was spooled.
  if (channel.rma.incoming_put == nullptr || channel.rma.incoming_put->target_read.read == nullptr) return;
  end_read(channel, whole);
}

void RmaTarget::end_read(Channel& channel, bool whole) {
  Incoming& put = *channel.rma.incoming_put;
  if (whole) put.placed = put.size;
  core_.channels.post(channel, put.target_read.end(whole));
}

void RmaTarget::on_fin(Channel& channel, const wire::RmaFin& fin) {
  Response* response = channel.rma.responses.front();
  if (response != nullptr && response->source_pin.is_done_by(fin))
    response->sent =
        response->ranges() != nullptr ? response->ranges()->size() : response->source.bytes.size();
}

void RmaTarget::recall(Key key) {
  std::erase_if(zero_copy_peers_, [&](Peer peer) {
    Channel* channel = core_.channels.find(peer);
    if (channel == nullptr) return true;
    end_loan(*channel);
    Incoming* put = channel->rma.incoming_put.get();
    Response* response = channel->rma.responses.front();
    if (put != nullptr && put->ranges != nullptr && put->target.key == key) put->ranges->stop();
    if (response != nullptr && response->ranges() != nullptr && response->source.key == key)
      response->ranges()->stop();
    if (put != nullptr && put->target_read.read != nullptr && put->target.key == key)
      core_.channels.post(*channel, put->target_read.end(true));
    if (response != nullptr && response->source_pin.pinned != nullptr && response->source.key == key) {
      response->source_pin.pinned.reset();
      core_.channels.schedule(*channel, Task::write);
    }
    return put == nullptr && response == nullptr;
  });
}

bool RmaTarget::on_put_end(Channel& channel, const wire::PutEnd& end) {
  const std::unique_ptr<Incoming> put = std::move(channel.rma.incoming_put);
  if (put != nullptr) put->target_read.read.reset();
  if (put != nullptr && end.abandoned != 0) put->target = {Errc::abandoned};
  if (put == nullptr || (regions_.holds(put->target) && put->placed != put->size)) return false;
  if (!regions_.holds(put->signal_target)) put->target = put->signal_target;
  core_.completions.make_room();
  finish(channel, *put);
  acknowledge(channel, put->target.status);
  return true;
}

/// What follows a put or an atomic, whether it was done or refused.
void RmaTarget::finish(Channel& channel, Incoming& incoming) {
  const Request& request = incoming.request;
  Grant& target = incoming.target;
  ++channel.rx.messages;
  if (target.status == Errc::ok && incoming.ranges != nullptr && !incoming.ranges->finish())
    target = {Errc::no_resources};
  if (target.status == Errc::ok && has(request, Request::signals)) {
    update_granted(incoming.signal_target, true, [&](MutableBytes word) {
      apply_signal(word.data(), incoming.signal.value, incoming.signal.add != 0);
    });
    if (incoming.signal_target.status != Errc::ok) target = incoming.signal_target;
  }
  count(incoming.target);
  if (!has(request, Request::fetches) && wire::is_counted(target.status)) ++channel.rma.refusals_given;
  notify(channel, incoming, target.status == Errc::ok);
}

/// After make_room().
void RmaTarget::notify(Channel& channel, const Incoming& incoming, bool done) {
  const Request& request = incoming.request;
  if (!has(request, Request::has_data)) return;
  if (done) {
    if (request.action == Operation::get) end_loan(channel);  // The notice vouches for earlier gets too.
    core_.completions.reserve();
    core_.completions.complete({}, Errc::ok, [&](Completion& notice) {
      notice.operation = request.action == Operation::put   ? Operation::put_notice
                         : request.action == Operation::get ? Operation::get_notice
                                                            : Operation::atomic_notice;
      notice.buffer = incoming.target.bytes.data();
      notice.size = incoming.size;
      notice.data = incoming.data;
      notice.has_data = true;
      notice.peer = channel.peer;
    });
  }
  ++channel.rma.notices_unpaid;
  core_.channels.schedule(channel, Task::notice);
}

void RmaTarget::tick() {
  if (holding_notices_ || core_.completions.size() > tolerated_backlog) return;
  core_.channels.run(Task::notice, [&](Channel& channel) {
    for (; channel.rma.notices_unpaid > 0; --channel.rma.notices_unpaid) {
      if (channel.rx.credit.release(0)) core_.channels.schedule(channel, Task::write);
    }
  });
}

void RmaTarget::acknowledge(Channel& channel, Errc status) {
  core_.channels.owe_ack(channel);
  if (status != Errc::ok) {
    core_.channels.post(
        channel, wire::Refused{.number = channel.rx.acks_due, .status = static_cast<std::uint64_t>(status)});
  }
}

bool RmaTarget::reply(Channel& channel, const Grant& source) {
  if (channel.rma.responses_waiting == wire::max_open_reads) return false;
  if (!core_.channels.reach(channel) && !channel.connecting()) return true;
  if (source.gpu != nullptr) [[unlikely]]
    return reply_from_gpu(channel, source);
  if (wire::is_counted(source.status)) ++channel.rma.refusals_given;
  const bool is_short = source.bytes.size() <= max_inject_size;
  if (!is_short || !channel.rma.responses.empty() || channel.connection() == nullptr ||
      !write_reply(*channel.connection(), source.status, source.bytes)) {
    Response& response = queue(channel);
    if (is_short) {
      // So that later writes do not show in it.
      response.source = {source.status, response.copy.allocate(core_.memory, source.bytes.size())};
      copy_bytes(response.source.bytes.data(), source.bytes.data(), source.bytes.size());
    } else {
      response.source = source;
    }
  }
  if (is_short) count(source);
  return true;
}

[[gnu::noinline]] bool RmaTarget::reply_from_gpu(Channel& channel, const Grant& source) {
  if (source.bytes.size() <= max_inject_size) {
    std::array<std::byte, max_inject_size> room;
    Grant copy = source;
    copy.bytes = MutableBytes(room).first(source.bytes.size());
    copy.gpu = nullptr;
    return reply(channel, source.gpu->read(room.data(), source.bytes) ? copy : Grant{Errc::no_resources});
  }
  queue(channel).source = source;
  return true;
}

Response& RmaTarget::queue(Channel& channel) {
  Response& response = responses_.make();
  channel.rma.responses.push_back(response);
  ++channel.rma.responses_waiting;
  core_.channels.schedule(channel, Task::write);
  return response;
}

void RmaTarget::advance(Channel& channel) {
  if (channel.connection() == nullptr) return;
  while (Response* response = channel.rma.responses.front()) {
    if (core_.away && response->source.serial != 0 && !response->source.unattended) return;
    if (response->batch != nullptr) core_.completions.make_room();
    const Errc before = response->source.status;
    const bool written = write(channel, *response);
    if (response->source.status != before) fail_late(channel);
    if (!written) return;
    count(response->source);
    if (response->batch != nullptr) notify(channel, *response->batch, response->source.status == Errc::ok);
    responses_.recycle(*channel.rma.responses.pop_front());
    --channel.rma.responses_waiting;
  }
}

/// The first reply's region has been revoked. Gets do not wait for each other, so some whose notices would
/// vouch for it may be queued already.
void RmaTarget::fail_late(Channel& channel) {
  ++channel.rma.refusals_given;
  channel.rma.responses.for_each([&](Response& later) {
    if (later.batch == nullptr || !has(later.batch->request, Request::depends) ||
        later.source.status != Errc::ok)
      return;
    later.source = {Errc::after_failure};
    ++channel.rma.refusals_given;
  });
}

/// Returns whether the reply is all written.
bool RmaTarget::write(Channel& channel, Response& response) {
  Connection& connection = *channel.connection();
  Grant& source = response.source;
  if (regions_.holds(source) && source.gpu != nullptr && response.ranges() == nullptr)
    response.from_gpu = std::make_unique<RangeStream>(source.bytes, *source.gpu);
  // A counter or a notice tells the program that it may change the bytes, so the link must have a copy.
  const bool told =
      std::ranges::any_of(source.counters, [](const Counter* each) { return each != nullptr; }) ||
      (response.batch != nullptr && has(response.batch->request, Request::has_data));
  std::uint64_t* const loan = told || response.copy.size() > 0 ? nullptr : &channel.rma.loan;
  if (response.ranges() != nullptr && source.status == Errc::ok) {
    RangeStream& ranges = *response.ranges();
    zero_copy_peers_.insert(channel.peer);
    if ((response.source_pin.tried || ranges.suits_reads(connection)) &&
        response.source_pin.holds_up(zero_copy_, channel, wire::reply_transfer, ranges.extent(),
                                     ranges.on_gpu()))
      return false;
    if (SliceTurn(core_.channels, channel)
            .lending(loan)
            .write(wire::reply_transfer, ranges, response.sent, ranges.size()))
      return write_reply(connection, Errc::ok, {});
    if (!ranges.failed()) return false;
    source = {Errc::no_resources};
  }
  if (source.bytes.size() <= max_inject_size) return write_reply(connection, source.status, source.bytes);
  if (!response.source_pin.tried) zero_copy_peers_.insert(channel.peer);
  if (response.source_pin.holds_up(zero_copy_, channel, wire::reply_transfer, source.bytes, false))
    return false;
  return SliceTurn(core_.channels, channel)
             .lending(loan)
             .write(wire::reply_transfer, Segments<Bytes>(Bytes(source.bytes)), response.sent,
                    source.bytes.size()) &&
         write_reply(connection, Errc::ok, {});
}

bool RmaTarget::needs_program(Bytes frame) const {
  Incoming incoming;
  if (!take(frame, incoming.request) ||
      (has(incoming.request, Request::has_data) && !take(frame, incoming.data)) ||
      (has(incoming.request, Request::signals) && !take(frame, incoming.signal)))
    return true;
  check(incoming);
  return needs_program(incoming);
}

bool RmaTarget::needs_program(const Incoming& incoming) {
  // A cache's owner computes while it is read. Its batches' notices are fenced, and so pass no message.
  return !incoming.target.unattended ||
         (has(incoming.request, Request::has_data) && !has(incoming.request, Request::batch)) ||
         (has(incoming.request, Request::signals) && !incoming.signal_target.unattended);
}

void RmaTarget::drop(Channel& channel) {
  end_loan(channel);
  channel.rma.incoming_put.reset();
  channel.rma.listed = std::vector<Range>();
  while (Response* response = channel.rma.responses.pop_front()) responses_.recycle(*response);
  channel.rma.responses_waiting = 0;
}

}  // namespace sennit::detail
