#pragma once

#include <map>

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
    const UnexpectedQueue<Unexpected>& unexpected = queues_of(space_of(tag)).unexpected;
    return (unexpected.items().empty() ||
            (search && unexpected.surely_lacks(pattern_of(source, tag, ignore)))) &&
           (source == nullptr || source->in_touch());
  }
  void append(Space space, Receive& receive) { queues_of(space).posted.push(receive); }
  void retract(Receive& receive, Errc reason);
  /// Posts again, for the channel's peer, the receives that name `from`.
  void redirect(Peer from, Channel& to);

  /// The message that such a receive would get, or null. Throws std::bad_alloc.
  Unexpected* peek(Space space, const Pattern& pattern) { return queues_of(space).unexpected.find(pattern); }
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

  /// Drops the messages of the collectives' spaces that have this tag, now and from now on. Throws
  /// std::bad_alloc.
  void retire(std::uint64_t tag);
  [[nodiscard]] bool is_retired(std::uint64_t tag) const {
    const auto run = retired_.lower_bound(tag);
    return run != retired_.end() && run->second <= tag;
  }

  [[nodiscard]] const List<Receive>& posted(Space space) const { return queues_of(space).posted.items(); }
  [[nodiscard]] const List<Unexpected>& unexpected(Space space) const {
    return queues_of(space).unexpected.items();
  }
  /// Among the awaited_spaces.
  template <typename Predicate>
  [[nodiscard]] Receive* find_posted(Predicate wanted) const {
    for (const Space space : awaited_spaces) {
      if (Receive* found = posted(space).find(wanted)) return found;
    }
    return nullptr;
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

  Queues& queues_of(Space space) { return queues_[static_cast<std::size_t>(space)]; }
  [[nodiscard]] const Queues& queues_of(Space space) const {
    return queues_[static_cast<std::size_t>(space)];
  }
  void discard_all(Space space, std::uint64_t tag);
  Receive* match(const Message& message);
  void post_many(Receive& whole, Channel* source);
  void queue(Receive& receive, Channel* source);

  Core& core_;
  ReceiveTable& receives_;
  UnexpectedPool& unexpected_;
  RendezvousReceiver& rendezvous_;
  std::array<Queues, all_spaces.size()> queues_;
  std::map<std::uint64_t, std::uint64_t> retired_;  // The last and the first of each run of tags.
};

}  // namespace sennit::detail
