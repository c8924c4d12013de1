#pragma once

#include <array>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sennit/active.hpp"
#include "sennit/address.hpp"
#include "sennit/collective.hpp"
#include "sennit/log.hpp"
#include "sennit/remote.hpp"
#include "sennit/snapshot.hpp"
#include "sennit/status.hpp"

namespace sennit {
inline namespace v1 {

struct EndpointOptions {
  /// Settings that override the environment, such as {"SENNIT_LINKS", "tcp"}.
  std::map<std::string, std::string> settings{};
  /// Any thread may call the endpoint at any time. A waiting thread does not hold up the others.
  bool thread_safe = false;
  /// A thread serves peers while the program makes no calls. Implies `thread_safe`.
  bool background_progress = false;
  /// Yield a `peer_joined` and a `peer_left` completion when a peer connects and when one goes.
  bool peer_events = false;
  /// Calls wait until serve(), so that a server can set its handlers before any client is answered.
  bool hold_calls = false;
  /// Receives directed at a peer that has closed in good order stay posted, as MPI needs in order to cancel
  /// them.
  bool keep_receives = false;
  /// `exit(0)` closes it only after the program's `atexit` handlers and global destructors, which may use it.
  bool usable_at_exit = false;
  /// "host:port", or ":port" for every address: where clients find this endpoint without having its address.
  /// Off loopback, or for other users, this needs SENNIT_KEY or SENNIT_LISTEN_WITHOUT_KEY. Port 0 is one that
  /// the kernel picks.
  std::string listen{};
  /// Takes the lines that SENNIT_LOG admits, in place of stderr. Any thread may run it, several at once, and
  /// it may neither call the endpoint nor throw.
  std::function<void(LogLevel, std::string_view)> log{};
  std::array<std::uint64_t, 4> reserved{};
};

/// What close() could not confirm.
struct [[nodiscard]] CloseReport {
  struct Unconfirmed {
    Peer peer;
    Errc reason;  ///< `timed_out`, or how the peer went.
  };
  /// The peers that may lack a message that was accepted for them.
  std::vector<Unconfirmed> unconfirmed;

  [[nodiscard]] bool ok() const noexcept { return unconfirmed.empty(); }
};

/// One party to communication. It reaches each peer over the best link that works.
///
/// Unless its options say otherwise, an endpoint is used by one thread at a time, and touches the program's
/// memory only inside its calls. It belongs to the process that opened it.
///
/// A call that returns a failed Status had no effect. An accepted operation ends exactly once,
/// and its buffers are the endpoint's until then. Messages from one peer match in the order sent.
class SENNIT_API Endpoint {
 public:
  static Result<Endpoint> open(const EndpointOptions& options = {});

  Endpoint(Endpoint&& other) noexcept;
  Endpoint& operator=(Endpoint&& other) noexcept;
  /// Closes the endpoint if it is still open, or aborts it if an exception is unwinding the stack.
  ~Endpoint();

  [[nodiscard]] const Address& address() const noexcept;

  /// Makes a peer known, without any traffic. The same address always gives the same peer. A port gives a new
  /// one once its listener has gone, and becomes another name for a peer in use if it turns out to be that
  /// one's.
  Result<Peer> add_peer(const Address& address);
  /// The address of a peer, which may be one that became known by sending to this endpoint.
  Result<Address> address_of(Peer peer) const;
  /// The link that carries sends to `peer` ("self", "shm", "rc", "ud", "ofi", "tcp"), or nothing before the
  /// first contact. It can change once, while the first connection is being made.
  [[nodiscard]] std::string_view link_to(Peer peer) const noexcept;
  /// The links, the traffic with each peer, and what is waiting for what. It makes no progress.
  Result<Snapshot> snapshot() const;

  Status send(Peer to, Tag tag, Bytes message, const SendOptions& options = {});
  /// Sends the pieces as one message. The list itself is free when the call returns.
  Status send(Peer to, Tag tag, std::span<const Bytes> pieces, const SendOptions& options = {});
  Status send_packed(Peer to, Tag tag, const Packer& message, const SendOptions& options = {});
  /// Sends at most max_inject_size bytes. The buffer is free at once, and only a failure completes.
  Status inject(Peer to, Tag tag, Bytes message, const InjectOptions& options = {});

  /// Posts a receive. `from` may be any_peer.
  Status receive(Peer from, Tag tag, MutableBytes buffer, const ReceiveOptions& options = {});
  Status receive(Peer from, Tag tag, std::span<const MutableBytes> pieces,
                 const ReceiveOptions& options = {});
  Status receive_packed(Peer from, Tag tag, const Unpacker& into, const ReceiveOptions& options = {});
  /// Posts a buffer that takes matching messages end to end, each with its own completion, until fewer than
  /// `min_free` bytes are left or the next message does not fit.
  Status receive_many(Peer from, Tag tag, MutableBytes buffer, std::size_t min_free,
                      const ReceiveOptions& options = {});
  /// Ends every operation with this context at once, as `cancelled`, whatever its peer is doing. Else
  /// `not_found`. What had left this endpoint may still take effect.
  Status cancel(void* context, const CancelOptions& options = {});

  /// Makes progress, then describes the message that such a receive would get. Else `not_found`.
  Result<Envelope> probe(Peer from, Tag tag, std::uint64_t ignore = 0);
  /// Like probe(), and sets the message aside so that no receive matches it.
  Result<Claim> claim(Peer from, Tag tag, std::uint64_t ignore = 0);
  Status receive(const Claim& claim, MutableBytes buffer, const ReceiveOptions& options = {});
  Status receive(const Claim& claim, std::span<const MutableBytes> pieces,
                 const ReceiveOptions& options = {});
  Status receive_packed(const Claim& claim, const Unpacker& into, const ReceiveOptions& options = {});
  /// Drops a claimed message. Its sender sees a success.
  Status discard(const Claim& claim);

  /// Lets peers that know the key read and write `memory`, until revoke() or close().
  Result<Key> expose(MutableBytes memory, const RegionOptions& options = {});
  /// A region of zeroed, page-aligned memory, which local peers map: their puts, gets and atomics on it
  /// become plain loads and stores, and they read a long message that is sent from it with one copy. It is
  /// freed by revoke(), or else with the endpoint.
  Result<Allocated> allocate(std::size_t size, const RegionOptions& options = {});
  /// A local peer's allocated memory, for the caller's own loads and stores. It is `not_found` until an
  /// operation on it has completed, and for ever on other links. The region must be readable and writable.
  Result<Mapped> map(Peer peer, Key key);
  /// When this returns, nothing touches the memory. What was under way fails at its initiator.
  Status revoke(Key key);
  /// While this is on, collecting a notice does not give its sender the credit for another. It is for a
  /// caller that collects completions into a queue of its own, when that is full.
  Status hold_notices(bool on);
  Status put(Peer to, Remote at, Bytes bytes, const RemoteOptions& options = {});
  Status put(Peer to, Remote at, std::span<const Bytes> pieces, const RemoteOptions& options = {});
  Status get(Peer from, Remote at, MutableBytes buffer, const RemoteOptions& options = {});
  Status get(Peer from, Remote at, std::span<const MutableBytes> pieces, const RemoteOptions& options = {});
  Status atomic(Peer peer, Remote at, const Atomic& atomic, const RemoteOptions& options = {});
  /// Also gets the old values, which are valid only after a success.
  Status fetch_atomic(Peer peer, Remote at, const Atomic& atomic, MutableBytes result,
                      const RemoteOptions& options = {});
  Status fetch_atomic(Peer peer, Remote at, const Atomic& atomic, std::span<const MutableBytes> pieces,
                      const RemoteOptions& options = {});

  /// Copies a list of ranges between the region `local` and the peer's region `remote`, without any traffic.
  /// Both must be in host memory. The local one may be neither readable nor writable.
  Result<Batch> prepare(Key local, Peer peer, Key remote, std::span<const Range> ranges);
  /// Its transfers that are under way go on.
  Status release(Batch batch);
  /// These move the ranges as one operation, which the peer refuses whole if it refuses any. Revoking the
  /// local region cancels it.
  Status put(Batch batch, const Selection& selection = {}, const RemoteOptions& options = {});
  Status get(Batch batch, const Selection& selection = {}, const RemoteOptions& options = {});

  /// Has `handler` serve the calls that name `id`. An empty one stops that.
  Status set_handler(HandlerId id, Handler handler);
  /// Lets calls reach their handlers, after EndpointOptions::hold_calls.
  Status serve();
  /// Runs a handler at the peer, and completes when its reply is in `reply`.
  Status call(Peer to, HandlerId id, Bytes message, MutableBytes reply = {}, const CallOptions& options = {});
  Status call(Peer to, HandlerId id, std::span<const Bytes> pieces, std::span<const MutableBytes> reply,
              const CallOptions& options = {});
  /// Answers a call, from its handler or later. It is never `busy`. If the caller has gone it says how, and
  /// the ticket is used up.
  Status reply(Ticket ticket, Bytes message, const ReplyOptions& options = {});
  Status reply(Ticket ticket, std::span<const Bytes> pieces, const ReplyOptions& options = {});

  /// Makes a group, without any traffic. Each member gives the same endpoints in the same order, itself among
  /// them, and the same `id`, which no other group that it is in may have.
  Result<Group> create_group(std::span<const Peer> members, std::uint64_t id);
  /// Cancels the group's collectives that have not ended.
  Status destroy_group(Group group);
  Result<Members> members_of(Group group) const;
  /// A group does its collectives one at a time, in the order posted. If one fails or is cancelled, the group
  /// is broken at every member: its other collectives fail too. It may make progress.
  Status collective(Group group, const Collective& what, const CollectiveOptions& options = {});
  /// Breaks `group`, and starts to make a new one of its members that live, all of which must call this. When
  /// that completes, each has the same members, and in `flags`, if given, the bitwise or of all theirs.
  Result<Group> shrink(Group group, std::uint64_t new_id, const CollectiveOptions& options = {},
                       std::uint64_t* flags = nullptr);

  /// Completes when every earlier send, put, get and atomic to `peer` (to every peer, for any_peer) has
  /// reached the level. A peer that has gone without them fails the first flush of every peer, and is then
  /// left out.
  Status flush(Peer peer, const FlushOptions& options = {});
  /// Contacts `peer`, and completes when it has gone, with a status that says how.
  Status watch(Peer peer, void* context = nullptr);

  /// Makes progress without blocking. Returns the front of `scratch`, filled with completions.
  std::span<Completion> poll(std::span<Completion> scratch);
  /// Like poll(), but sleeps until there is a completion. Returns nothing after `timeout`, after
  /// interrupt(), and when a call that was `busy` is worth trying again.
  std::span<Completion> wait(std::span<Completion> scratch, Duration timeout = forever);
  /// Makes progress, sleeping if need be, until `counter` has counted `total` operations, failed ones
  /// included. Else `timed_out`, or `cancelled` after interrupt().
  Status wait(const Counter& counter, std::uint64_t total, Duration timeout = forever);
  /// Ends the current or the next wait, and sleep on the descriptor. Any thread may call this.
  void interrupt() noexcept;

  /// A descriptor for the caller's own poll or epoll, to use with arm(). It is the endpoint's: do not read or
  /// close it. The first call makes the endpoint `thread_safe`, and must not race with interrupt().
  Result<int> descriptor();
  /// Call before each sleep on the descriptor. False means poll() instead. After true, the descriptor becomes
  /// readable when there is a completion, a counter moves, or a `busy` call is worth trying again.
  [[nodiscard]] bool arm();

  /// Cancels the receives, revokes the regions, waits until every accepted send has reached its peer's host,
  /// and says goodbye. It needs no barrier. Afterwards poll() still yields the last completions.
  CloseReport close(Duration timeout);
  /// Waits for as long as the peers live, or for SENNIT_CLOSE_TIMEOUT if that is set.
  CloseReport close();
  /// Leaves with an error, at once. Every operation ends as `cancelled`, and peers see `peer_died`. If
  /// another thread is in close(), that gives up as at its timeout.
  void abort() noexcept;

 private:
  class Impl;
  explicit Endpoint(std::unique_ptr<Impl> impl) noexcept;
  std::unique_ptr<Impl> impl_;
};

}  // namespace v1
}  // namespace sennit
