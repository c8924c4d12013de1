#pragma once

#include <map>

#include "engine/receive/rendezvous_receiver.hpp"
#include "engine/send/sender.hpp"
#include "sennit/active.hpp"

namespace sennit::detail {

/// The serving side of active messages: runs each peer's calls in order, and sees that each is answered.
///
/// A short call is handled where the link has it. A long one is first taken into the engine's memory, and
/// the peer's later calls wait behind it in the channel's inbox.
class Handlers {
 public:
  /// `salt` is random, so that no other endpoint's ticket is good here.
  Handlers(Core& core, Sender& sender, UnexpectedPool& unexpected, RendezvousReceiver& rendezvous,
           std::uint64_t salt)
      : core_(core), sender_(sender), unexpected_(unexpected), rendezvous_(rendezvous), salt_(salt) {}

  /// These throw std::bad_alloc.
  void set(HandlerId id, Handler handler);
  Status reply(Ticket ticket, std::span<const Bytes> pieces, const ReplyOptions& options);
  /// False if the call breaks the protocol.
  [[nodiscard]] bool on_call(Channel& channel, const Arrival& arrival);

  [[nodiscard]] bool any() const { return !handlers_.empty(); }
  [[nodiscard]] bool has(HandlerId id) const { return handlers_.contains(id); }

  /// Runs the complete calls in the inboxes, and takes in the next. A caller sends more once a call's bytes
  /// have left, so a pending Task::dispatch must run before the next frame.
  void dispatch();
  /// No handler runs from now on. The callers will hear of the close.
  void stop() { stopped_ = true; }
  /// Drops the calls that are waiting. Their transfers must have ended.
  void close();

 private:
  /// A call that has been handled and not yet answered.
  struct Debt {
    Peer peer;
    std::uint64_t call;
  };

  void dispatch(Channel& channel);
  [[nodiscard]] std::uint64_t charge(const Message& message) const;
  [[nodiscard]] Errc objection(const Message& message) const;
  void run(Channel& channel, const Message& message, Bytes payload);
  /// If `users` is null, the answer is the engine's own and yields no completion.
  Status answer(Channel& channel, std::uint64_t call, Errc status, std::span<const Bytes> pieces = {},
                const ReplyOptions* users = nullptr);
  void drop_first(Channel& channel);

  Core& core_;
  Sender& sender_;
  UnexpectedPool& unexpected_;
  RendezvousReceiver& rendezvous_;
  std::uint64_t salt_;
  bool stopped_ = false;
  std::map<HandlerId, Handler> handlers_;
  Pool<Debt> debts_;
  std::uint64_t charged_bytes_ = 0;
  bool freed_ = false;  // A charge has ended, so Task::await_memory may go on.
};

}  // namespace sennit::detail
