#pragma once

#include "engine/rma/initiator.hpp"
#include "engine/rma/offload.hpp"
#include "engine/send/order.hpp"
#include "engine/send/rendezvous_sender.hpp"

namespace sennit::detail {

/// Writes sends, flushes and one-sided operations to each peer in order, as credit and room allow.
class Sender {
 public:
  Sender(Core& core, SendTable& sends, RendezvousSender& rendezvous, RmaInitiator& initiator,
         Offload& offload, Regions& regions)
      : core_(core),
        sends_(sends),
        rendezvous_(rendezvous),
        initiator_(initiator),
        offload_(offload),
        regions_(regions) {}

  /// The common case: an eager message that is written and done within the call. If false, nothing happened.
  /// Throws std::bad_alloc.
  bool send_at_once(Peer to, Tag tag, Bytes message, const std::optional<std::uint64_t>& data,
                    unsigned marks = 0) {
    if (send_short(to, tag, message, data, marks)) return true;
    Channel* channel = clear_for(to, message.size());
    if (channel == nullptr || message.size() > channel->connection()->traits().eager_limit) return false;
    std::array<std::byte, wire::max_header_size> header;
    const std::byte* end = wire::write_header(header.data(), wire::Kind::message, marks, tag, data);
    if (!channel->connection()->send(Bytes(header.cbegin(), end), {&message, 1})) return false;
    charge(*channel, message.size());
    return true;
  }

  /// The fastest path of send_at_once(): the link is known to have room.
  bool send_short(Peer to, Tag tag, Bytes message, const std::optional<std::uint64_t>& data,
                  unsigned marks = 0) noexcept {
    Channel* channel = clear_for(to, message.size());
    if (channel == nullptr || !channel->connection()->has_short_room(message.size()) || wire::is_wide(data))
        [[unlikely]] {
      return false;
    }
    charge(*channel, message.size());
    channel->connection()->send_short(wire::lead_of(wire::Kind::message, marks, tag, data), tag.value(),
                                      message);
    return true;
  }

  /// These throw std::bad_alloc, and have then had no effect.
  /// `prepare` fills in what is particular to the operation, and turns a `collective` into a `send`.
  template <typename Prepare>
  Status submit(Channel& channel, Operation operation, const SendOptions& options, Prepare prepare,
                bool continues = false) {
    if (Status admitted = admit(channel, operation, continues); !admitted) return admitted;
    Send& send = sends_.open(&channel, operation, options.level,
                             {options.context, options.counter, options.quiet}, options.timeout);
    try {
      send.eager_only = options.copy;
      send.fence = options.fence;
      send.unordered = options.unordered;
      send.data = options.data;
      prepare(send);
      if (depends(send)) [[unlikely]]
        depend(send);
      if (start(send)) return {};
    } catch (const std::bad_alloc&) {
      sends_.withdraw(send);
      throw;
    }
    sends_.withdraw(send);
    return Errc::busy;
  }
  Status flush(Channel& channel, const FlushOptions& options);
  Status flush_all(const FlushOptions& options);

  [[nodiscard]] bool on_credit(Channel& channel, const wire::Credit& credit);
  /// Writes whatever of the channel's sends the link will take.
  void advance(Channel& channel);
  Time tick(Time now);

 private:
  /// Null unless an eager message could be written to the peer now.
  [[nodiscard]] Channel* clear_for(Peer to, std::size_t size) const {
    Channel* channel = core_.channels.find(to);
    if (channel == nullptr || !order::is_clear(*channel) || !channel->tx.credit.covers(size)) [[unlikely]] {
      return nullptr;
    }
    return channel;
  }
  static void charge(Channel& channel, std::size_t bytes) {
    channel.tx.credit.spend(bytes);
    ++channel.tx.messages;
  }

  static bool depends(const Send& send) {
    constexpr unsigned tells = wire::Request::has_data | wire::Request::signals;
    return send.fence || (!send.unordered && (send.access.request.flags & tells) != 0);
  }

  void depend(Send& send);
  Time watch_small_rts(Channel& channel, Time now);
  Time watch_slots(Time now);
  Status admit(Channel& channel, Operation operation, bool continues = false);
  bool start(Send& send);
  bool full(Channel& channel);
  bool write(Send& send);
  bool write_eagerly(Send& send);
  void queue_flush(Send& flush);
  void complain(Channel& channel, std::uint32_t need);

  Core& core_;
  SendTable& sends_;
  RendezvousSender& rendezvous_;
  RmaInitiator& initiator_;
  Offload& offload_;
  Regions& regions_;
  std::size_t slots_ = core_.limits.sends;  // Outstanding sends, past which a send is busy.
  bool out_of_slots_ = false;
  std::uint64_t ended_seen_ = 0;
  Time stalled_since_ = never;
};

}  // namespace sennit::detail
