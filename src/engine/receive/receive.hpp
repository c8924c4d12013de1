#pragma once

#include "base/payload.hpp"
#include "base/segments.hpp"
#include "engine/completion_queue.hpp"
#include "engine/match/posted_queue.hpp"
#include "engine/match/unexpected_queue.hpp"
#include "engine/wire.hpp"

namespace sennit::detail {

struct Channel;
struct Transfer;
struct Unexpected;

/// Everything about an incoming message but its bytes.
struct Message {
  std::uint64_t tag = 0;
  std::uint64_t size = 0;
  std::uint64_t data = 0;
  Peer peer = any_peer;
  Space space = Space::untagged;
  bool has_data = false;
  std::uint16_t code = 0;  ///< For calls and their answers.

  [[nodiscard]] MatchKey key() const { return {tag, peer}; }
};

/// A message from a link: eager, with its `payload`, or an RTS, with a parked `transfer`.
struct Arrival {
  Message message;
  Bytes payload;
  Transfer* transfer = nullptr;
  bool pushed = false;  ///< The transfer's slices are coming unasked.
  /// Set for a spooled RTS, whose transfer may be moving or have ended.
  Unexpected* held = nullptr;

  [[nodiscard]] bool on_credit() const { return held == nullptr && (transfer == nullptr || pushed); }
};

struct Receive : ListNode<Receive> {
  /// What a multi-receive buffer has besides. Each message in it is a Receive of its own.
  struct Many {
    std::size_t min_free = 0;
    std::size_t used = 0;
    std::size_t messages = 0;
    std::size_t unfinished = 0;
    bool retired = false;  ///< It takes no more messages.
    Errc outcome = Errc::ok;
  };

  Receive(const Reporting& how, Segments<MutableBytes> into) : reporting(how), buffer(std::move(into)) {}

  Pattern pattern;
  PostedQueue<Receive>::Node* node = nullptr;
  Reporting reporting;
  Space space = Space::untagged;
  /// One buffer, no counter or deadline, and not quiet: reuse need set only the context, buffer and pattern.
  bool plain = false;
  Operation operation = Operation::receive;
  bool discard = false;  ///< The user has no interest in how it ends.
  bool has_deadline = false;
  Segments<MutableBytes> buffer;
  std::unique_ptr<Many> many;
  Transfer* transfer = nullptr;  ///< While its message is on its way.
  Receive* whole = nullptr;      ///< The multi-receive buffer that this is a part of.
};

/// A message that no receive has matched. It has `payload`, a `transfer`, both while it is taken in, or
/// neither if it is `lost`.
struct Unexpected : ListNode<Unexpected> {
  Message message;
  UnexpectedQueue<Unexpected>::Node* nodes = nullptr;
  Payload payload;
  Transfer* transfer = nullptr;
  bool eager = false;  ///< Its bytes were sent on credit.
  bool claimed = false;
  bool is_call = false;  ///< It waits in its channel's inbox, for a handler.
  Errc lost = Errc::ok;

  [[nodiscard]] MatchKey key() const { return message.key(); }
};

/// The receiving side of an RTS.
struct Transfer : ListNode<Transfer> {
  [[nodiscard]] bool is_small() const { return rts.size <= wire::max_small_rts; }
  Channel* channel = nullptr;
  Message message;
  wire::Rts rts{};
  bool prefers_pull = false;
  bool pushed = false;
  bool wants_ack = false;
  bool awaits_match = false;  ///< Its sender takes any answer for a match, so it is never taken in.
  bool is_answer = false;     ///< Its call counts as open until it ends.
  bool moving = false;
  bool awaits_vouch = false;
  Pulling postponed = Pulling::no;  ///< Unless `no`, it is moving but neither pulled nor asked for yet.
  Unexpected* holder = nullptr;     ///< Stands for the message in the queue; once moving, takes the bytes.
  Receive* receive = nullptr;
  std::uint64_t wanted = 0;
  std::uint64_t pulled = 0;
  std::uint64_t received = 0;
  std::unique_ptr<RdmaRead> read;
};

}  // namespace sennit::detail
