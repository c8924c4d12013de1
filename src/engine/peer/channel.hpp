#pragma once

#include <functional>
#include <list>
#include <map>
#include <vector>

#include "engine/peer/credit.hpp"
#include "engine/peer/lifecycle.hpp"
#include "engine/receive/receive.hpp"
#include "engine/rma/response.hpp"
#include "engine/send/send.hpp"
#include "sennit/active.hpp"

namespace sennit::detail {

/// What a channel waits for. Each task has a list of channels, so that idle peers cost a poll nothing.
enum class Task : std::uint8_t {
  write,         ///< The next progress(), to write frames and start postponed pulls.
  dispatch,      ///< The handlers, to run the calls in its inbox.
  await_memory,  ///< Memory to take in a long call.
  confirm,       ///< The link to drain, which ends sends at Level::arrived.
  pull,          ///< Slices. If none come, the bytes are pulled.
  redial,        ///< The resources for a connection.
  watch_rts,     ///< Answers to small RTSs. If none come, Starved is sent.
  overdraft,     ///< A review of a starved or closing sender.
  notice,        ///< The program to collect notices, which frees their credit.
  expect,        ///< First contact, for a receive or probe. If none comes, it is dialled.
  depart,        ///< The peer's last frames, before it is declared gone.
  release,       ///< Its inbox and spool to empty, before it is freed.
  count
};

/// An event from a link that the Spool will replay.
struct Spooled {
  std::function<void(Bytes)> replay;
  std::vector<std::byte> bytes{};
  std::optional<HandlerId> handler{};  ///< If it is a call.
};

/// All that the engine keeps for a peer that is in use, like UCX's ucp_ep. Each group of fields belongs to
/// the part of the engine that is named with it. Those that a small message touches come first.
struct Channel : Lifecycle {
  struct ControlFrame {
    std::array<std::byte, wire::max_control_size> bytes;
    std::size_t size;
    FrameClass frame_class;
  };
  enum class Farewell : std::uint8_t { none, closing, goodbye };

  Channel(Peer name, const Limits& limits)
      : peer(name), tx{.credit = SendCredit(limits)}, rx{.credit = ReceiveCredit(limits)} {
    tx.acks_asked = tx.exchanges_begun = rx.acks_due = rx.acks_given = limits.first_count;
  }

  [[nodiscard]] bool contacted() const { return connection() != nullptr || heard; }
  [[nodiscard]] bool in_touch() const { return !gone() && contacted(); }
  /// It has gone, and no receive that names it is to stay posted.
  [[nodiscard]] bool lost() const { return gone() && !monitor.keeps_receives; }
  /// Only the user's receives can be kept, since only those get cancelled.
  [[nodiscard]] bool fails(const Receive& receive) const {
    return is_internal(receive.space) ? gone() : lost();
  }
  [[nodiscard]] std::uint32_t open(Send::Role role) const { return tx.roles[static_cast<std::size_t>(role)]; }
  /// The peer takes nothing more. This is half of a close: it may still be sending.
  void refuse(Errc why) {
    tx.refusal = why;
    ++tx.obstacles;
  }

  Peer peer;
  bool heard = false;  ///< It has connected to this endpoint.

  /// send/
  struct Sending {
    SendCredit credit;
    /// Open long gets and calls, plus one for a refusal, so that a small send makes one check.
    std::uint32_t obstacles = 0;
    Errc refusal = Errc::ok;  ///< Why sends to the peer are refused.
    std::uint64_t messages = 0;
    Outbox outbox{};
    std::uint64_t acks_asked = 0;
    // An exchange is an RTS or a request that fetches: either ends with an answer of its own.
    std::uint64_t exchanges_begun = 0;
    std::uint64_t exchanges_open = 0;
    std::array<std::uint32_t, Send::roles> roles{};
    List<Send::Dependent> dependents{};
    bool has_failure = false;  ///< An operation has failed, and the program may not have collected that yet.
    bool slots_stuck = false;  ///< No send has ended since Starved::for_slots was sent.
    bool paused = false;       ///< Its program is away, and it has asked for no more puts or slices.
    std::uint64_t rts_activity_seen = 0;
    Time rts_quiet_since = never;
    std::uint64_t rendezvous_bytes = 0;  ///< For snapshots. The credit counts the other bytes.
    std::uint64_t stalls = 0;
  } tx;

  /// receive/
  struct Receiving {
    ReceiveCredit credit;
    std::uint64_t messages = 0;
    std::uint64_t acks_due = 0;
    std::uint64_t acks_given = 0;
    std::uint64_t unexpected_taken = 0;
    List<Transfer> parked{};  ///< RTSs that have not been answered.
    List<Transfer> moving{};
    std::size_t small_parked = 0;
    std::size_t postponed = 0;          ///< Those of `moving` whose pull waits for the next poll.
    std::uint64_t take_in_budget = 0;   ///< Bytes of small RTSs that are taken in as they come.
    std::uint64_t pushed_transfer = 0;  ///< The id of the latest, which may have ended.
    std::uint64_t slices = 0;
    std::uint64_t slices_seen = 0;
    Time silent_since = never;
    std::uint64_t rendezvous_bytes = 0;
  } rx;

  /// Channels and Lookups
  struct {
    std::array<bool, static_cast<std::size_t>(Task::count)> scheduled{};
    std::list<ControlFrame> control;  ///< Waiting for room in the link.
    std::size_t place = 0;            ///< Index in Channels::used_.
    std::uint8_t link = 0;            ///< Index in Channels::link_names_.
    bool aliased = false;             ///< Both a port and an address name it.
    int events_left = 0;              ///< Completions reserved for peer events.
    std::unique_ptr<Contact> found;   ///< The route that a lookup has found.
    Time redial_deadline = never;
    std::vector<RailState> rails;  ///< As they were when it went.
  } entry;

  /// rma/
  struct {
    std::size_t reads_open = 0;  ///< As the initiator.
    std::uint32_t refusals_seen = 0;
    std::uint64_t put_bytes = 0;
    std::uint64_t get_bytes = 0;
    std::uint64_t atomic_bytes = 0;
    std::map<Key, std::shared_ptr<Window>> windows;
    std::map<Key, std::pair<Terms, RemoteKey>> remote_keys;
    std::map<Key, GpuImport> gpu_imports;
    std::uint32_t refusals_given = 0;  ///< As the target.
    std::vector<Range> listed;         ///< For the next batch.
    std::unique_ptr<Incoming> incoming_put;
    List<Response> responses;
    std::size_t responses_waiting = 0;
    std::uint64_t notices_unpaid = 0;
    std::uint64_t loan = 0;  ///< Of the regions that replies have been read from.
  } rma;

  /// call/
  struct {
    std::size_t open = 0;  ///< As the caller.
    std::size_t answers_owed = 0;
    List<Unexpected> inbox;
    std::uint64_t inbox_charge = 0;  ///< The memory that was taken for the first in the inbox.
  } calls;

  /// Spool
  struct {
    std::list<Spooled> entries;
    std::uint64_t without_credit = 0;
    bool has_messages = false;
    bool blocks_requests = false;
    bool told_to_pause = false;
  } spool;

  /// Overdraft
  struct {
    std::uint64_t taken_seen = 0;
    std::uint64_t probes_missed_seen = 0;
    std::uint64_t consumed_seen = 0;
    std::optional<std::uint64_t> unwanted_at;  ///< Posts plus missed probes when no more was wanted.
    Time next_review{};
    Time next_grant{};
    Time last_wanted{};
    Time flooded_since = never;
    bool flood_reported = false;
    bool peer_closing = false;
  } overdraft;

  /// PeerMonitor
  struct {
    Errc unconfirmed = Errc::ok;  ///< Why a message accepted for it may never have arrived.
    bool probed = false;
    bool keeps_receives = false;  ///< After its goodbye, the program cancels its receives itself.
    Time expected_since = never;
    Time last_active = never;
    std::uint64_t activity_seen = 0;
  } monitor;

  /// Closer
  struct {
    Farewell told = Farewell::none;
    Time goodbye_deadline = never;
    Time gets_deadline = never;
  } close;
};

}  // namespace sennit::detail
