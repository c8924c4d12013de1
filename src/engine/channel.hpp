#pragma once

#include <array>
#include <list>
#include <map>

#include "engine/credit.hpp"
#include "engine/receive.hpp"
#include "engine/response.hpp"
#include "engine/send.hpp"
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
    return !(*this)[Stage::queued].empty() || !(*this)[Stage::offered].empty() ||
           !(*this)[Stage::streaming].empty();
  }

 private:
  std::array<List<Send>, Send::stages> lists_;
  std::size_t size_ = 0;
};

/// The lists in which a channel waits for attention, so that no work is in proportion to all the peers.
enum class Chore : std::uint8_t {
  write,
  dispatch,
  fetch,
  confirm,
  pull,
  overdraft,
  notice,
  expect,
  depart,
  bury,
  count
};

/// The state kept for a peer once it is used.
struct Channel {
  struct ControlFrame {
    std::array<std::byte, wire::max_control_size> bytes;
    std::size_t size;
    Cargo cargo;
  };
  enum class Farewell : std::uint8_t { none, closing, goodbye };

  Channel(Peer name, const Limits& limits) : peer(name), credit(limits), intake(limits) {
    acks_asked = acks_due = acks_given = exchanges_begun = limits.first_count;
  }

  [[nodiscard]] bool contacted() const { return connection != nullptr || heard; }
  [[nodiscard]] bool in_touch() const { return fate == Errc::ok && contacted(); }
  /// Whether a send could be written now, without overtaking any.
  [[nodiscard]] bool takes_sends() const {
    return connection != nullptr && refusal == Errc::ok && outbox[Stage::queued].empty();
  }
  /// It has gone without a goodbye. One that said goodbye leaves receives posted, for MPI to cancel.
  [[nodiscard]] bool lost() const { return fate != Errc::ok && fate != Errc::peer_closed; }

  // What a small message touches comes first.
  Connection* connection = nullptr;
  Peer peer;
  Errc refusal = Errc::ok;  ///< Why sends to the peer are refused.
  Errc fate = Errc::ok;     ///< How the peer went.
  bool deaf = false;        ///< Its frames are dropped.
  bool heard = false;       ///< It has connected to this endpoint.
  SendCredit credit;
  std::uint64_t messages_sent = 0;
  Outbox outbox;
  ReceiveCredit intake;
  std::uint64_t messages_received = 0;

  std::uint8_t link = 0;            ///< Among the links' names, of which the first is blank.
  std::size_t place = 0;            ///< Among the channels in use.
  std::list<ControlFrame> control;  ///< Waiting for room in the link.
  std::array<bool, static_cast<std::size_t>(Chore::count)> listed{};

  // Acks.
  std::uint64_t acks_asked = 0;
  std::uint64_t acks_due = 0;
  std::uint64_t acks_given = 0;

  // Offers and reads, which end with an answer of their own.
  std::uint64_t exchanges_begun = 0;
  std::uint64_t exchanges_open = 0;
  std::size_t reads_open = 0;

  // Offers received.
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
  std::map<Key, std::pair<Terms, Aperture>> apertures;

  // Active messages.
  std::size_t calls_open = 0;
  std::size_t answers_owed = 0;
  List<Unexpected> inbox;
  std::uint64_t inbox_fetched = 0;  ///< The memory that was taken for the first in the inbox.

  // A peer that was named by its port.
  bool looking_up = false;
  bool aliased = false;
  std::unique_ptr<Contact> found;

  // Overdrafts.
  std::uint64_t unexpected_taken = 0;
  std::uint64_t unexpected_taken_seen = 0;
  std::uint64_t probes_missed = 0;
  std::uint64_t probes_missed_seen = 0;
  Time next_review{};
  Time next_overdraft{};
  Time last_wanted{};
  Time flooded_since = never;

  // For snapshots. The bytes that go on credit are counted there.
  std::uint64_t bytes_offered = 0;
  std::uint64_t bytes_parked = 0;
  std::uint64_t stalls = 0;

  // Departure and close.
  Errc suspicion = Errc::ok;    ///< How it seems to have gone, while its last frames are read.
  Errc unconfirmed = Errc::ok;  ///< Why a message accepted for it may never have arrived.
  Time expected_since = never;
  bool probed = false;
  Time last_active = never;
  Time goodbye_deadline = never;
  std::uint64_t activity_seen = 0;
  Farewell told = Farewell::none;
  int events_left = 0;  ///< Completions reserved for peer events.
};

}  // namespace sennit::detail
