#pragma once

// The sender chooses each operation's protocol here. In a rendezvous the receiver then chooses between asking
// for slices and reading the sender's memory itself.
//
// Single puts, gets and atomics on allocated memory may need no protocol at all: see Windows and Offload. The
// fast paths for small messages and fetches do only what would be `eager` or `request` here.

#include "engine/rma/windows.hpp"
#include "engine/send/order.hpp"

namespace sennit::detail {

enum class Protocol : std::uint8_t {
  wait_for_credit,
  eager,       ///< One frame with the header and the payload.
  pushed,      ///< An RTS on credit, and its slices without waiting for a CTS.
  rendezvous,  ///< An RTS, which the receiver answers with a CTS, or with a FIN once it has read the bytes.
  lent,        ///< The same from allocated memory, which the receiver reads through a window.
  request,     ///< A put, a get or an atomic in one frame.
  streamed,    ///< A put's request, and then its bytes as slices or by the target's RDMA read. Or a batch's.
  mapped,      ///< A batch that is copied through a window.
};

/// Whether a batch may be copied through a window. One whose signal would be refused must change no byte.
inline bool suits_windows(const Send& send) {
  const Channel& channel = *send.channel;
  const wire::Request& request = send.access.request;
  return !send.access.batch->stream.on_gpu() &&
         (send.access.batch->copied > 0 || order::may_start(send, true)) &&
         Windows::locate(channel, request) != nullptr &&
         ((request.flags & wire::Request::signals) == 0 ||
          Windows::locate(channel, send.access.signal.at, sizeof send.access.signal.value, false, true) !=
              nullptr);
}

/// For a send whose turn it is, on a channel that has a connection.
inline Protocol choose_protocol(const Send& send, const Limits& limits, Regions& regions) {
  const Channel& channel = *send.channel;
  const SendCredit& credit = channel.tx.credit;
  const std::size_t size = send.bytes.size();
  const bool fits_a_frame = size <= channel.connection()->traits().eager_limit;
  if (!is_message(send.operation)) {
    if (send.access.started) return Protocol::streamed;
    if (send.data && !credit.covers(0)) return Protocol::wait_for_credit;  // Its notice costs an envelope.
    if (send.access.batch == nullptr) return fits_a_frame ? Protocol::request : Protocol::streamed;
    if (send.access.moved()) return Protocol::request;
    return suits_windows(send) ? Protocol::mapped : Protocol::streamed;
  }
  if (!fits_a_frame && credit.covers(0) && channel.connection()->traits().pullable &&
      send.bytes.contiguous() && regions.grant_allocated(send.bytes.pieces()[0]).shareable != nullptr)
    return Protocol::lent;
  // The answer to an RTS shows that it has been matched.
  if (send.level == Level::matched)
    return credit.covers(0) ? Protocol::rendezvous : Protocol::wait_for_credit;
  if (fits_a_frame && credit.covers(size)) return Protocol::eager;
  if (send.eager_only || !credit.covers(0)) return Protocol::wait_for_credit;
  // A push saves a round trip, and the sender need not poll again.
  const auto left_for_injects = static_cast<std::size_t>(limits.credit_bytes / 12);
  const bool push = send.operation == Operation::send && send.bytes.on_gpu().empty() &&
                    credit.covers(size + left_for_injects) && channel.tx.outbox[Stage::streaming].empty() &&
                    channel.connection()->takes_at_once(size);
  return push ? Protocol::pushed : Protocol::rendezvous;
}

/// The window through which a lent message can be read, or null.
inline const Window* window_of(const Transfer& transfer) {
  if (transfer.rts.buffer.key == 0) return nullptr;
  const auto found = transfer.channel->rma.windows.find(Key{transfer.rts.buffer.key});
  return found != transfer.channel->rma.windows.end() ? found->second.get() : nullptr;
}

/// Other peers wait while a message is pulled, so a longer one comes as slices, or through a window in turns.
inline constexpr std::uint64_t longest_pull = 16 << 20;

/// Whether the receiver of an RTS is to read the bytes, through a window or by CMA. A NIC's RDMA read, where
/// the RTS allows one, is always tried first.
inline Pulling choose_pull(const Transfer& transfer, bool oversubscribed) {
  if (transfer.wanted == 0 || transfer.prefers_pull || window_of(transfer) != nullptr) return Pulling::yes;
  if (transfer.rts.buffer.address == 0 || transfer.wanted > longest_pull) return Pulling::no;
  // With too few cores, slices would wait for the sender's turn on one, which only a long message can afford.
  if (oversubscribed && transfer.wanted <= 1 << 20) return Pulling::yes;
  Connection* connection = transfer.channel->connection();
  return connection == nullptr ? Pulling::yes : connection->favours_pull(transfer.wanted);
}

}  // namespace sennit::detail
