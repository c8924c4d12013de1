#include "engine/peer/snapshot.hpp"

#include "engine/send/order.hpp"

namespace sennit::detail {
namespace {

Tag tag_of(Space space, std::uint64_t value) { return space != Space::untagged ? Tag(value) : untagged; }
Operation shown_as(Space space, Operation operation) {
  return is_internal(space) ? Operation::collective : operation;
}

void enter(Backlog& backlog, Pending entry, std::string_view waits_for) {
  const auto essence = [](const Pending& it) {
    return std::tuple(it.operation, it.peer, it.tag.tagged(), it.tag.value(), it.ignore, it.size);
  };
  ++backlog.total;
  if (Pending* last = backlog.listed.empty() ? nullptr : &backlog.listed.back();
      last != nullptr && essence(*last) == essence(entry) && last->waits_for == waits_for) {
    ++last->count;
  } else if (backlog.listed.size() < max_listed) {
    entry.waits_for = waits_for;
    backlog.listed.push_back(std::move(entry));
  }
}

std::string_view hold_up(const Channel& channel, const Send& send) {
  if (channel.tx.paused && (send.stage == Stage::queued || send.stage == Stage::streaming))
    return "the peer to make progress";
  switch (send.stage) {
    case Stage::queued:
      if (channel.state() == Channel::State::looking_up) return "the peer to answer at its port";
      if (send.access.offloaded) return "the NIC";
      if (&send != channel.tx.outbox[Stage::queued].front()) return "the operations ahead of it";
      if (!order::may_start(send))
        return send.fence ? "the operations before its fence" : "an earlier long get or call";
      if (channel.tx.credit.starved()) return "credit: the peer has not received what was sent before";
      return "room in the link: the peer is not reading, or is still being dialled";
    case Stage::awaiting_cts: return "the peer to post a receive that matches";
    case Stage::streaming: return "room in the link for the rest of its bytes";
    case Stage::lent:
    case Stage::streamed: return "the peer to take the last of its bytes";
    case Stage::reading: return "the peer to serve it, for which the peer must make progress";
    case Stage::calling: return "the peer's handler to reply";
    case Stage::flushing: return "earlier operations to end";
    default: return "the peer's acknowledgement";
  }
}

void list_transfers(const Channel& channel, Snapshot& snapshot) {
  for (std::size_t stage = Send::stages; stage-- > 0;) {  // The furthest on are the oldest.
    channel.tx.outbox[static_cast<Stage>(stage)].for_each([&](const Send& send) {
      const bool message = send.operation == Operation::send;
      const std::size_t size = send.operation == Operation::get || send.operation == Operation::put
                                   ? send.access.size()
                                   : send.bytes.size();
      enter(snapshot.sends,
            {send.reporting.internal ? Operation::collective : send.operation, channel.peer,
             message ? send.tag : untagged, 0, size},
            hold_up(channel, send));
    });
  }
  channel.rx.moving.for_each([&](const Transfer& transfer) {
    const Message& message = transfer.message;
    if (transfer.receive == nullptr) return;
    enter(snapshot.receives,
          {shown_as(message.space, transfer.receive->operation), channel.peer,
           tag_of(message.space, message.tag), 0, message.size},
          "the bytes of the message that it has matched");
  });
  channel.calls.inbox.for_each([&](const Unexpected& call) {
    enter(snapshot.unmatched, {Operation::call, channel.peer, untagged, 0, call.message.size},
          "its turn at a handler");
  });
}

}  // namespace

Snapshot take_snapshot(const Channels& channels, const Receiver& receiver) {
  Snapshot snapshot{.peers = channels.states()};
  channels.for_each([&](const Channel& channel) { list_transfers(channel, snapshot); });
  for (const Space space : awaited_spaces) {
    receiver.posted(space).for_each([&](const Receive& receive) {
      const auto& [key, ignore] = receive.pattern;
      enter(snapshot.receives,
            {shown_as(space, Operation::receive), key.peer, tag_of(space, key.tag), ignore,
             receive.buffer.size()},
            channels.fate_of(key.peer) != Errc::ok ? "a message that cannot come: the peer has closed"
            : receive.many != nullptr              ? "messages: it is a multi-receive buffer"
            : is_internal(space)                   ? "that member to do its part"
                                                   : "a message that matches");
    });
    receiver.unexpected(space).for_each([&](const Unexpected& held) {
      const Message& message = held.message;
      enter(
          snapshot.unmatched,
          {shown_as(space, Operation::send), message.peer, tag_of(space, message.tag), 0, message.size},
          held.transfer != nullptr ? "a receive that matches, as does its sender" : "a receive that matches");
    });
  }
  return snapshot;
}

}  // namespace sennit::detail
