#pragma once

#include "engine/core.hpp"

namespace sennit::detail {

/// Owns the outstanding sends and flushes, and ends each when its completion level has been reached.
class SendTable {
 public:
  explicit SendTable(Core& core) : core_(core), pool_(core.limits.first_count) {}

  /// A send in no stage, with its completion reserved. A flush of all peers has no channel. Throws
  /// std::bad_alloc.
  Send& open(Channel* channel, Operation operation, Level level, const Reporting& reporting,
             Duration timeout = forever);
  /// Whether open() without a timeout would allocate nothing, and is within the limits.
  [[nodiscard]] bool has_room() const {
    return pool_.has_room() && core_.completions.has_room() &&
           std::max(size(), core_.completions.size()) < core_.limits.sends;
  }
  /// Takes back a send that was not accepted after all.
  void withdraw(Send& send);
  /// For a send whose slices have stopped. If that is for good, the next tick cancels it. Throws
  /// std::bad_alloc.
  void expire_if_unreadable(Send& send);
  /// A call that ends ok is not over: it goes on to wait for its answer.
  void end(Send& send, Errc status);
  /// Ends a send for its user, but keeps it in the protocol as an orphan.
  void disown(Send& send, Errc status);

  [[nodiscard]] static std::uint64_t id_of(Send& send) { return Pool<Send>::id_of(send); }
  /// The send that the channel's peer calls `id`, if it has not ended.
  [[nodiscard]] Send* find(const Channel& channel, std::uint64_t id) const;
  [[nodiscard]] Send* find(std::uint64_t id) const { return pool_.find(id); }
  /// One that the user can cancel, or null.
  [[nodiscard]] Send* find(void* context) const;
  /// The visitor may end the send that it is given. Flushes come first, as ending another send can end them.
  template <typename Visitor>
  void for_each(Visitor visit) const {
    whole_flushes_.for_each(visit);
    core_.channels.for_each([&](const Channel& channel) {
      for (std::size_t stage = Send::stages; stage-- > 0;)
        channel.tx.outbox[static_cast<Stage>(stage)].for_each(visit);
    });
  }
  /// Gives a queued send to another channel, as if it were posted there now.
  void redirect(Send& send, Channel& to);
  [[nodiscard]] std::uint64_t ended() const { return ended_; }
  [[nodiscard]] std::size_t size() const { return pool_.size(); }

  /// Whether only an ack can show that the send's level has been reached.
  [[nodiscard]] static bool needs_ack(const Send& send);
  /// The send has been written, and the latest request for an ack covers it.
  void await_ack(Send& send);
  /// An RTS or a read has been written. Flushes and fences that come after it wait until it is closed.
  void open_exchange(Send& send, Send::Stage stage);
  /// The link has all of an RTS's payload. Or, with `answer`, the peer has said how the exchange ends.
  void close_exchange(Send& send, std::optional<Errc> answer = {});
  /// Everything posted before this flush has left the queue.
  void start_flush(Send& flush);

  void write_markers(Channel& channel);
  [[nodiscard]] bool on_ack(Channel& channel, const wire::Ack& ack);
  /// Ends the sends at Level::arrived that the link can confirm, as the peer may be making no calls.
  Time tick(Time now);

  /// Ends all of a channel's sends: with `reason`, unless their level is known to have been reached.
  void fail(Channel& channel, Errc reason, bool all_delivered);
  /// Ends the calls that fail() leaves, since a peer that takes nothing more may still answer.
  void fail_calls(Channel& channel, Errc reason);
  /// Ends the sends that still need the user's memory. Returns how many of them were messages.
  std::size_t abandon_uncopied(Channel& channel);

 private:
  void report(const Send& send, Errc status);
  void mark(Send& flush);
  void close_lent(Channel& channel);
  bool confirm_arrivals(Channel& channel);
  void forget(Send& send);
  void release(Send& send);

  Core& core_;
  Pool<Send> pool_;
  List<Send> whole_flushes_;
  Time next_check_{};
  std::uint64_t ended_ = 0;
};

}  // namespace sennit::detail
