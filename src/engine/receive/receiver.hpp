#pragma once

#include "engine/receive/rendezvous_receiver.hpp"

namespace sennit::detail {

inline Pattern pattern_of(const Channel* source, Tag tag, std::uint64_t ignore) {
  return {{tag.value(), source != nullptr ? source->peer : any_peer}, tag.tagged() ? ignore : 0};
}

/// Matches messages with receives, whichever comes first.
class Receiver {
 public:
  Receiver(Core& core, ReceiveTable& receives, UnexpectedPool& unexpected, RendezvousReceiver& rendezvous)
      : core_(core), receives_(receives), unexpected_(unexpected), rendezvous_(rendezvous) {}

  /// `source` is its peer's channel, or null for any_peer.
  void post(Receive& receive, Channel* source);
  /// The common case: no unexpected message could match, and nothing is amiss with the source.
  [[nodiscard]] bool can_append(Tag tag, std::uint64_t ignore, const Channel* source, bool search) const {
    const UnexpectedQueue<Unexpected>& unexpected = queues_[tag.tagged()].unexpected;
    return (unexpected.items().empty() ||
            (search && unexpected.surely_lacks(pattern_of(source, tag, ignore)))) &&
           (source == nullptr || source->in_touch());
  }
  void append(bool tagged, Receive& receive) { queues_[tagged].posted.push(receive); }
  void retract(Receive& receive, Errc reason);
  /// Posts again, for the channel's peer, the receives that name `from`.
  void redirect(Peer from, Channel& to);

  /// The message that such a receive would get, or null. Throws std::bad_alloc.
  Unexpected* peek(bool tagged, const Pattern& pattern) { return queues_[tagged].unexpected.find(pattern); }
  /// Takes a message out of the queue. hand_over() must follow, now or later.
  void set_aside(Unexpected& held);
  void hand_over(Unexpected& held, Receive& receive);

  /// The common case: plain messages, each of which the oldest receive matches and has room for. Returns how
  /// many of the frames, from the first on, were such. `skipping` passes over a few receives that match none,
  /// such as those kept posted for a rare event.
  template <bool skipping, std::size_t extent>
  std::size_t deliver_in_order(Channel& channel, std::span<const Bytes, extent> frames);
  /// Throws std::bad_alloc.
  void on_message(Channel& channel, const Arrival& arrival);

  /// A cancelled message that nothing has matched leaves no trace.
  void on_rts_cancel(Channel& channel, const wire::RtsCancel& rts_cancel);

  [[nodiscard]] const List<Receive>& posted(bool tagged) const { return queues_[tagged].posted.items(); }
  [[nodiscard]] const List<Unexpected>& unexpected(bool tagged) const {
    return queues_[tagged].unexpected.items();
  }
  template <typename Predicate>
  [[nodiscard]] Receive* find_posted(Predicate wanted) const {
    Receive* tagged = queues_[1].posted.items().find(wanted);
    return tagged != nullptr ? tagged : queues_[0].posted.items().find(wanted);
  }
  template <typename Predicate>
  [[nodiscard]] bool has_posted(Predicate wanted) const {
    return find_posted(wanted) != nullptr;
  }

  template <typename Predicate>
  void fail_posted(Errc reason, Predicate doomed) {
    for (Queues& queues : queues_) {
      queues.posted.items().for_each([&](Receive& receive) {
        if (doomed(receive)) retract(receive, reason);
      });
    }
  }
  /// Frees the unexpected messages. Their transfers must have ended.
  void drop_unexpected();

 private:
  struct Queues {
    PostedQueue<Receive> posted;
    UnexpectedQueue<Unexpected> unexpected;
  };

  Receive* match(const Message& message);
  void post_many(Receive& whole, Channel* source);
  void queue(Receive& receive, Channel* source);

  Core& core_;
  ReceiveTable& receives_;
  UnexpectedPool& unexpected_;
  RendezvousReceiver& rendezvous_;
  std::array<Queues, 2> queues_;  // Untagged, tagged.
};

}  // namespace sennit::detail
