#pragma once

#include <array>
#include <functional>
#include <list>
#include <map>
#include <optional>
#include <sennit/active.hpp>
#include <vector>

#include "engine/peer/credit.hpp"
#include "engine/receive/receive.hpp"
#include "engine/rma/response.hpp"
#include "engine/send/send.hpp"
#include "link/link.hpp"

namespace sennit::detail {

/// The sends to one peer, by stage.
class Outbox {
 public:
  const List<Send>& operator[](Send::Stage stage) const { return lists_[static_cast<std::size_t>(stage)]; }

  void move(Send& send, Send::Stage stage) {
    if (send.stage != Stage::none) {
      lists_[static_cast<std::size_t>(send.stage)].remove(send);
      --size_;
    }
    send.stage = stage;
    if (stage != Stage::none) {
      lists_[static_cast<std::size_t>(stage)].push_back(send);
      ++size_;
    }
  }

  /// Looks at the stages side by side, so that the oldest of any stage are found soon.
  template <typename Predicate>
  [[nodiscard]] Send* find(Predicate wanted) const {
    std::array<Send*, Send::stages> next{};
    std::ranges::transform(lists_, next.begin(), &List<Send>::front);
    for (std::size_t left = size_; left > 0;) {
      for (Send*& send : next) {
        if (send == nullptr) continue;
        if (wanted(*send)) return send;
        send = send->next;
        --left;
      }
    }
    return nullptr;
  }

  [[nodiscard]] std::size_t size() const { return size_; }
  /// Whether some payload has yet to be handed to the link.
  [[nodiscard]] bool holds_payload() const {
    return !(*this)[Stage::queued].empty() || !(*this)[Stage::awaiting_cts].empty() ||
           !(*this)[Stage::streaming].empty();
  }

 private:
  std::array<List<Send>, Send::stages> lists_;
  std::size_t size_ = 0;
};

/// The lists in which a channel waits for attention, so that no work is in proportion to all the peers.
enum class Task : std::uint8_t {
  write,
  dispatch,
  await_memory,
  confirm,
  pull,
  redial,
  watch_rts,
  overdraft,
  notice,
  expect,
  depart,
  release,
  count
};

/// Something that has come from a link, and that the engine is to see later. See Spool.
struct Spooled {
  std::function<void(Bytes)> replay;
  std::vector<std::byte> bytes{};
  std::optional<HandlerId> handler{};  ///< If it is a call.
};

/// The state kept for a peer once it is used.
struct Channel {
  struct ControlFrame {
    std::array<std::byte, wire::max_control_size> bytes;
    std::size_t size;
    FrameClass frame_class;
  };
  enum class Farewell : std::uint8_t { none, closing, goodbye };

  Channel(Peer name, const Limits& limits) : peer(name), credit(limits), receive_credit(limits) {
    acks_asked = acks_due = acks_given = exchanges_begun = limits.first_count;
  }

  [[nodiscard]] bool contacted() const { return connection != nullptr || heard; }
  [[nodiscard]] bool in_touch() const { return fate == Errc::ok && contacted(); }
  /// Whether what is posted to it waits for a connection that is to come.
  [[nodiscard]] bool connecting() const { return looking_up || redialling; }
  /// Whether a send could be written now, without overtaking any.
  [[nodiscard]] bool takes_sends() const {
    return connection != nullptr && obstacles == 0 && outbox[Stage::queued].empty();
  }
  /// It has gone, and no receive that names it is to stay posted.
  [[nodiscard]] bool lost() const { return fate != Errc::ok && !keeps_receives; }

  [[nodiscard]] std::uint32_t open(Send::Role role) const { return roles[static_cast<std::size_t>(role)]; }

  void refuse(Errc reason) {
    refusal = reason;
    ++obstacles;
  }

  // What a small message touches comes first.
  Connection* connection = nullptr;
  Peer peer;
  Errc refusal = Errc::ok;  ///< Why sends to the peer are refused.
  Errc fate = Errc::ok;     ///< How the peer went.
  bool deaf = false;        ///< Its frames are dropped.
  bool heard = false;       ///< It has connected to this endpoint.
  /// The long gets and calls that are open, and one more for a refusal, so that a small send makes one check.
  std::uint32_t obstacles = 0;
  SendCredit credit;
  std::uint64_t messages_sent = 0;
  Outbox outbox;
  ReceiveCredit receive_credit;
  std::uint64_t messages_received = 0;

  std::uint8_t link = 0;            ///< Among the links' names, of which the first is blank.
  std::size_t place = 0;            ///< Among the channels in use.
  std::list<ControlFrame> control;  ///< Waiting for room in the link.
  std::array<bool, static_cast<std::size_t>(Task::count)> scheduled{};

  // Acks.
  std::uint64_t acks_asked = 0;
  std::uint64_t acks_due = 0;
  std::uint64_t acks_given = 0;

  // RTSs and reads, which end with an answer of their own.
  std::uint64_t exchanges_begun = 0;
  std::uint64_t exchanges_open = 0;
  std::size_t reads_open = 0;

  // Order. See order.hpp.
  std::array<std::uint32_t, Send::roles> roles{};
  List<Send::Voucher> vouchers;
  bool has_failure = false;  ///< The program may not have collected it yet.
  std::uint32_t refusals_seen = 0;
  std::uint32_t refusals_given = 0;

  bool slots_stuck = false;  ///< No send to it has ended since it was told of a lack of slots.
  bool paused = false;       ///< Its program is away, and it has asked for no more puts or slices.

  // Small RTSs sent.
  std::uint64_t rts_activity_seen = 0;
  Time rts_quiet_since = never;

  // The spool.
  std::list<Spooled> spool;
  bool spool_has_messages = false;
  bool spool_blocks_requests = false;
  std::uint64_t spooled_without_credit = 0;
  bool told_to_pause = false;

  // RTSs received.
  std::size_t small_parked = 0;
  std::uint64_t take_in_budget = 0;  ///< Bytes of small RTSs that are taken in as they come.
  List<Transfer> parked;
  List<Transfer> moving;
  std::size_t put_off = 0;            ///< How many of `moving` are put off.
  std::uint64_t pushed_transfer = 0;  ///< The id of the latest, which may have ended.
  std::uint64_t slices_received = 0;
  std::uint64_t slices_seen = 0;
  Time silent_since = never;

  // Requests received.
  std::unique_ptr<Incoming> incoming_put;
  List<Response> responses;
  std::size_t responses_waiting = 0;
  std::uint64_t notices_unpaid = 0;

  std::map<Key, std::shared_ptr<Window>> windows;
  std::map<Key, std::pair<Terms, RemoteKey>> remote_keys;

  // Active messages.
  std::size_t calls_open = 0;
  std::size_t answers_owed = 0;
  List<Unexpected> inbox;
  std::uint64_t inbox_charge = 0;  ///< The memory that was taken for the first in the inbox.

  // A peer that was named by its port.
  bool looking_up = false;
  bool aliased = false;
  std::unique_ptr<Contact> found;

  // A peer that has to be answered, while the system refuses what a connection needs.
  bool redialling = false;
  Time redial_deadline = never;

  // Overdrafts.
  std::uint64_t unexpected_taken = 0;
  std::uint64_t unexpected_taken_seen = 0;
  std::uint64_t probes_missed_seen = 0;
  std::uint64_t consumed_seen = 0;
  std::optional<std::uint64_t> unwanted_at;  ///< The count of posts and probes when nothing here wanted more.
  bool flood_reported = false;
  Time next_review{};
  Time next_overdraft{};
  Time last_wanted{};
  Time flooded_since = never;

  // For snapshots. The bytes that go on credit are counted there.
  std::uint64_t bytes_by_rendezvous = 0;
  std::uint64_t bytes_parked = 0;
  std::uint64_t stalls = 0;

  // Departure and close.
  Errc suspicion = Errc::ok;    ///< How it seems to have gone, while its last frames are read.
  Errc unconfirmed = Errc::ok;  ///< Why a message accepted for it may never have arrived.
  Time expected_since = never;
  bool probed = false;
  bool closing = false;         ///< It has begun to close.
  bool keeps_receives = false;  ///< It has said goodbye, and the program wants to cancel its receives itself.
  Time last_active = never;
  Time goodbye_deadline = never;
  Time gets_deadline = never;
  std::uint64_t activity_seen = 0;
  Farewell told = Farewell::none;
  int events_left = 0;  ///< Completions reserved for peer events.
};

}  // namespace sennit::detail
