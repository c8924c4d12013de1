#include "engine/receive/receiver.hpp"

namespace sennit::detail {
namespace {

/// A Completion's small fields, from `peer` on, are quicker to write as one word.
constexpr std::uint64_t field(std::size_t offset, std::uint64_t value) {
  return value << 8 * (offset - offsetof(Completion, peer));
}
constexpr std::uint64_t is_receive =
    field(offsetof(Completion, operation), static_cast<std::uint64_t>(Operation::receive));
constexpr std::uint64_t with_tag = field(offsetof(Completion, tagged), 1);
constexpr std::uint64_t with_data = field(offsetof(Completion, has_data), 1);
static_assert(offsetof(Completion, peer) + 2 * sizeof(std::uint64_t) == sizeof(Completion));

}  // namespace

[[gnu::noinline]] void Receiver::post(Receive& receive, Channel* source) {
  Queues& queues = queues_of(receive.space);
  if (receive.many != nullptr) return post_many(receive, source);
  Unexpected* held = nullptr;
  try {
    held = queues.unexpected.find(receive.pattern);
  } catch (const std::bad_alloc&) {
    return receives_.end_unmatched(receive, Errc::no_resources);
  }
  if (held == nullptr) return queue(receive, source);
  set_aside(*held);
  hand_over(*held, receive);
}

[[gnu::noinline]] void Receiver::post_many(Receive& whole, Channel* source) {
  try {
    while (Unexpected* held = queues_of(whole.space).unexpected.find(whole.pattern)) {
      if (!ReceiveTable::fits(whole, held->message.size)) return receives_.end_unmatched(whole, Errc::ok);
      Receive& part = receives_.carve(whole, held->message.size);
      const bool last = whole.many->retired;  // Then `whole` ends with its parts.
      set_aside(*held);
      hand_over(*held, part);
      if (last) return;
    }
  } catch (const std::bad_alloc&) {
    return receives_.end_unmatched(whole, Errc::no_resources);
  }
  queue(whole, source);
}

void Receiver::queue(Receive& receive, Channel* source) {
  if (source != nullptr && !source->in_touch()) [[unlikely]] {
    if (source->fails(receive)) return receives_.end_unmatched(receive, source->fate());
    core_.channels.schedule(*source, Task::expect);
  }
  queues_of(receive.space).posted.push(receive);
}

void Receiver::redirect(Peer from, Channel& to) {
  for (Queues& queues : queues_) {
    queues.posted.items().for_each([&](Receive& receive) {
      if (receive.pattern.key.peer != from) return;
      queues.posted.remove(receive);
      receive.pattern.key.peer = to.peer;
      post(receive, &to);
    });
  }
}

[[gnu::noinline]] void Receiver::retract(Receive& receive, Errc reason) {
  queues_of(receive.space).posted.remove(receive);
  receives_.end_unmatched(receive, reason);
}

void Receiver::set_aside(Unexpected& held) {
  queues_of(held.message.space).unexpected.remove(held);
  Channel* channel = core_.channels.find(held.message.peer);
  if (channel == nullptr) return;  // It has gone.
  ++channel->rx.unexpected_taken;
  channel->rx.take_in_budget = 0;
  unexpected_.repay(*channel, held.eager ? held.message.size : 0);
}

[[gnu::noinline]] void Receiver::hand_over(Unexpected& held, Receive& receive) {
  held.claimed = false;
  held.transfer != nullptr ? rendezvous_.start(*held.transfer, receive) : unexpected_.deliver(held, receive);
}

Receive* Receiver::match(const Message& message) {
  PostedQueue<Receive>& posted = queues_of(message.space).posted;
  while (Receive* receive = posted.find(message.key())) {
    if (receive->many == nullptr) [[likely]] {
      posted.remove(*receive);
      return receive;
    }
    if (ReceiveTable::fits(*receive, message.size)) {
      Receive& part = receives_.carve(*receive, message.size);
      if (receive->many->retired) posted.remove(*receive);
      return &part;
    }
    retract(*receive, Errc::ok);
  }
  return nullptr;
}

template <bool skipping, std::size_t extent>
std::size_t Receiver::deliver_in_order(Channel& channel, std::span<const Bytes, extent> frames) {
  if (frames.front().size() < sizeof(wire::Header)) [[unlikely]]
    return 0;
  const bool tagged = (load<wire::Header>(frames.front().data()).flags & wire::Header::tagged) != 0;
  PostedQueue<Receive>& posted = queues_of(tagged ? Space::tagged : Space::untagged).posted;
  Receive* const front = posted.plain_front();
  Receive* first = front;
  if constexpr (skipping) {
    const MatchKey key{load<wire::Header>(frames.front().data()).tag, channel.peer};
    for (int left = direct_scan_length; first != nullptr && left > 0 && !first->pattern.matches(key); --left)
      first = first->next;
  }
  if (first == nullptr) return 0;
  const auto is_for_a_skipped_one = [&](MatchKey key) {
    const Receive* each = front;
    while (each != first && !each->pattern.matches(key)) each = each->next;
    return each != first;
  };
  const std::span<Completion> room = core_.completions.room();

  // State stays in locals until the end, since the compiler must assume that a payload aliases anything.
  const Peer peer = channel.peer;
  const std::uint64_t credit = channel.rx.credit.bytes();
  std::uint64_t credit_left = credit;
  const std::uint64_t traits = static_cast<std::uint64_t>(peer) | is_receive | (tagged ? with_tag : 0);
  const std::uint64_t plain = wire::lead_of(wire::Kind::message, 0, tagged ? Tag(0) : untagged, {});
  Receive* last = nullptr;
  Receive* receive = first;
  Completion* done = room.data();
  const std::size_t most = std::min({frames.size(), room.size(), channel.rx.credit.envelopes()});
  if (most == 0) [[unlikely]]
    return 0;
  for (const Bytes frame : frames.first(extent == 1 ? 1 : most)) {
    const std::size_t size = frame.size() - sizeof(wire::Header);  // Huge if the frame is too short.
    if (size > credit_left || size > receive->buffer.size() || !receive->plain) [[unlikely]]
      break;
    const auto lead = load<std::uint64_t>(frame.data());
    const auto tag = load<std::uint64_t>(frame.data() + sizeof lead);
    if (wire::without_data(lead) != plain || !receive->pattern.matches({tag, peer})) [[unlikely]]
      break;
    if (skipping && is_for_a_skipped_one({tag, peer})) break;
    std::byte* const buffer = receive->buffer.data();
    done->context = receive->reporting.context;
    done->buffer = buffer;
    done->size = size;
    done->cut = 0;
    done->tag = tag;
    done->data = wire::data_of(lead);
    store(store(reinterpret_cast<std::byte*>(&done->peer), traits | (wire::has_data(lead) ? with_data : 0)),
          std::uint64_t{0});
    ++done;
    credit_left -= size;
    last = std::exchange(receive, receive->next);
    copy_bytes(buffer, frame.data() + sizeof(wire::Header), size);
    if (receive == nullptr) break;
  }
  if (last == nullptr) return 0;

  const auto count = extent == 1 ? 1 : static_cast<std::size_t>(done - room.data());
  core_.completions.filled(count);
  skipping ? posted.remove_run(*first, *last) : posted.remove_through(*last);
  receives_.shelve(*first, *last, count);
  channel.rx.messages += count;
  channel.rx.credit.spend(credit - credit_left, count);
  unexpected_.repay(channel, credit - credit_left, count);
  return count;
}
template std::size_t Receiver::deliver_in_order<false>(Channel&, std::span<const Bytes>);
template std::size_t Receiver::deliver_in_order<false>(Channel&, std::span<const Bytes, 1>);
template std::size_t Receiver::deliver_in_order<true>(Channel&, std::span<const Bytes>);
template std::size_t Receiver::deliver_in_order<true>(Channel&, std::span<const Bytes, 1>);

[[gnu::noinline, gnu::flatten]] void Receiver::on_message(Channel& channel, const Arrival& arrival) {
  const auto& [message, payload, transfer, pushed, spooled] = arrival;
  Receive* receive = match(message);
  if (receive == nullptr) {
    unexpected_.hold(arrival, [&](Unexpected& held) { queues_of(held.message.space).unexpected.push(held); });
    if (pushed) {
      rendezvous_.take_in(*transfer);
    } else if (spooled == nullptr && transfer != nullptr && transfer->is_small() && !transfer->awaits_match &&
               message.size < channel.rx.take_in_budget) {
      channel.rx.take_in_budget -= message.size + 1;
      rendezvous_.try_take_in(*transfer);
    }
    if (is_internal(message.space) && is_retired(message.tag)) discard_all(message.space, message.tag);
    return;
  }
  unexpected_.repay(channel, arrival.on_credit() ? message.size : 0);
  if (spooled != nullptr) return hand_over(*spooled, *receive);
  if (transfer != nullptr) return rendezvous_.start(*transfer, *receive);
  receive->buffer.fill(payload);
  receives_.end(*receive, message, Errc::ok);
}

void Receiver::on_rts_cancel(Channel& channel, const wire::RtsCancel& rts_cancel) {
  Unexpected* held = rendezvous_.on_rts_cancel(channel, rts_cancel);
  if (held == nullptr || held->claimed || held->is_call) return;
  set_aside(*held);
  unexpected_.drop(*held);
}

void Receiver::retire(std::uint64_t tag) {
  if (is_retired(tag)) return;
  if (auto run = tag > 0 ? retired_.extract(tag - 1) : decltype(retired_)::node_type()) {
    run.key() = tag;
    retired_.insert(std::move(run));
  } else {
    retired_.emplace(tag, tag);
  }
  for (const Space space : {Space::collective, Space::notice}) discard_all(space, tag);
}

[[gnu::noinline]] void Receiver::discard_all(Space space, std::uint64_t tag) {
  while (Unexpected* held = peek(space, {{tag, any_peer}})) {
    Receive& receive = receives_.open({}, {});
    receive.discard = true;
    set_aside(*held);
    hand_over(*held, receive);
  }
}

void Receiver::drop_unexpected() {
  for (Queues& queues : queues_) {
    queues.unexpected.items().for_each([&](Unexpected& held) {
      queues.unexpected.remove(held);
      unexpected_.drop(held);
    });
  }
}

}  // namespace sennit::detail
