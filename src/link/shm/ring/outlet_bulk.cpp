// The outlet's long frames and slices, and the depot through which most of them go.

#include <algorithm>

#include "link/shm/ring/outlet.hpp"

namespace sennit::detail::shm {
namespace {

constexpr std::size_t least_slice = 16 << 10;
// The first use of a depot costs both sides as much in page faults as its slices save on this many bytes.
constexpr std::uint64_t depot_trial = 12 << 20;
// Frames are written before slices, so a stream of parcels could otherwise take every slot that comes free.
constexpr std::size_t slots_kept_for_slices = 8;
// The reader's CPU fetches about this far past what it copies. In a burst that is the next parcel, but after
// a lone one it is lines that the writer would have to take back.
constexpr std::size_t prefetcher_reach = 1024;
constexpr std::size_t burst_lookahead = 4096;  // How far ahead of a burst's parcels their lines are claimed.

/// Bulk copies are fastest between addresses that lie alike in their cache lines.
std::size_t distance_to_match(const std::byte* to, const std::byte* from) {
  return (reinterpret_cast<std::uintptr_t>(from) - reinterpret_cast<std::uintptr_t>(to)) % cache_line;
}

}  // namespace

/// A ring's lines are still in the reader's own cache when the writer comes round to them again, and the
/// depot's are not. That gains nothing where the filler writes past the caches.
[[gnu::noinline]] bool Outlet::send_bulk(Bytes header, std::span<const Bytes> body, std::size_t size) {
  const bool arrived_on_commit = traits_.arrives_on_commit;
  // A frame that needs a file which is still to be passed would not outlive this process.
  const bool by_depot =
      (size < least_bulk || !filler_.reader_is_far()) && has_earned_depot() && unpassed_.empty();
  if (traits_.arrives_on_commit != arrived_on_commit) {
    await_room(RingSide::alignment);
    return false;
  }
  if (!(by_depot && send_parcel(header, body, size)) && !send_padded(header, body, size)) return false;
  bulk_to_peer_ += size;
  return true;
}

/// Among many borrowers, a slot is taken back before its claimed lines are used.
bool Outlet::takes_lone_parcels() const {
  constexpr std::size_t most_borrowers = 16;
  return bulk_to_peer_ > depot_trial && all_.borrowers.size() + (loans_ == nullptr ? 1 : 0) <= most_borrowers;
}

void Outlet::note_lone_frame(std::size_t size) {
  bulk_to_peer_ += size;
  if (takes_lone_parcels()) short_room_ = std::min(short_room_, least_lone_parcel - short_header);
}

bool Outlet::send_parcel(Bytes header, std::span<const Bytes> body, std::size_t size) {
  if (!ring_.has_room(RingSide::footprint(sizeof(Depot::Parcel)) + headroom(Cargo::payload))) return false;
  if (loans_->size() == 0 || packed_ + size + cache_line > Depot::slot_size) {
    if (!find_slot(slots_kept_for_slices)) return false;
    loans_->push({0, all_.depot.free.pop().slot});
    packed_ = 0;
  }
  Depot::Loans::Loan& loan = loans_->back();
  std::byte* frame = all_.depot.at(loan.slot) + packed_;
  const std::size_t padding = distance_to_match(frame + header.size(), body[0].data());
  frame += padding;
  packed_ += (padding + size + cache_line - 1) / cache_line * cache_line;
  copy_bytes(frame, header.data(), header.size());
  filler_.fill(frame + header.size(), body);
  store(ring_.body(), Depot::Parcel{static_cast<std::uint32_t>(frame - all_.depot.at(0)),
                                    static_cast<std::uint32_t>(size)});
  publish(RecordKind::parcel, sizeof(Depot::Parcel), Cargo::payload);
  loan.end = ring_.position();
  // So that the next of its kind is a parcel too.
  short_room_ = std::min(short_room_, all_.in_burst() ? least_parcel : least_lone_parcel - short_header);
  if (!all_.in_burst()) packed_ += prefetcher_reach;
  if (size <= Depot::longest_prefetched)
    claim_parcel(packed_ + (all_.in_burst() ? burst_lookahead : 0), size + cache_line);
  return true;
}

/// `start` is from the beginning of the latest loan's slot, and may lie beyond its end.
void Outlet::claim_parcel(std::size_t start, std::size_t size) const {
  const Depot& depot = all_.depot;
  if (start + size <= Depot::slot_size) {
    claim_lines({depot.at(loans_->back().slot) + start, size});
  } else if (depot.free.size() > 0) {
    claim_lines({depot.at(depot.free.front().slot) + (start - std::min(start, Depot::slot_size)), size});
  }
}

bool Outlet::send_padded(Bytes header, std::span<const Bytes> body, std::size_t size) {
  std::byte* const record = reserve(size + cache_line, Cargo::payload);
  if (record == nullptr) return false;
  const std::size_t padding = 1 + distance_to_match(record + 1 + header.size(), body[0].data());
  ring_.prefetch_end(padding + size);
  filler_.fill(record + padding + header.size(), body);
  copy_bytes(record + padding, header.data(), header.size());
  *record = static_cast<std::byte>(padding);
  publish(RecordKind::padded, padding + size, Cargo::payload);
  return true;
}

bool Outlet::takes_at_once(std::size_t size) {
  // Beyond this the round trip hardly shows, and a message that comes early should not be copied once more.
  constexpr std::size_t longest = 128 << 10;
  if (size > longest) return false;
  // The trial is for a peer that can pull. Any other has this message through the depot anyway.
  if (bulk_to_peer_ < depot_trial && ring_.control().pulls_denied.load(std::memory_order_relaxed) != 0)
    bulk_to_peer_ = depot_trial;
  bulk_to_peer_ += size;
  if (!has_earned_depot()) return false;
  const std::size_t slices = size / least_slice + 1;
  // The offer and the tickets, and a short last slice, which goes through the ring.
  const std::size_t records = (slices + 1) * 2 * cache_line + RingSide::footprint(max_reserved_frame);
  return find_slot(slices - 1) && ring_.has_room(records + headroom(Cargo::payload));
}

Pulling Outlet::favours_pull(std::size_t size) {
  offered_by_peer_ += size;
  if (offered_by_peer_ <= depot_trial) return Pulling::yes;
  // A pull is one copy and slices are two, which tells when no core is spare and copies are slow. Now and
  // then the peer streams anyway, and so finds out whether the cores are still far apart.
  const bool far = filler_.reader_is_far() && offered_by_peer_ % (16 * depot_trial) >= depot_trial;
  return far ? Pulling::if_sending_too : Pulling::no;
}

std::size_t Outlet::send_slice(Slice slice, Bytes bytes) {
  // Slices can wait where they are, and must not earn every peer a large ring.
  sliced_ = true;
  if (bytes.size() <= max_inject_size || !join_depot()) return send_through_ring(slice, bytes);
  Depot& depot = all_.depot;
  if (!find_slot(0)) {
    // Slots that other peers hold may not come back for as long as those are stopped.
    if (loans_->size() == 0) return send_through_ring(slice, bytes);
    block();
    slot_wanted_ = true;
    return 0;
  }

  std::byte* record = reserve(sizeof(Depot::Ticket), Cargo::payload);
  if (record == nullptr) return 0;
  bytes = bytes.first(slice_size(slice, bytes.size()));
  const std::uint32_t slot = depot.free.pop().slot;
  filler_.fill(depot.at(slot), bytes);
  store(record, Depot::Ticket{slice, slot, static_cast<std::uint32_t>(bytes.size())});
  publish(RecordKind::ticket, sizeof(Depot::Ticket), Cargo::payload);
  loans_->push({ring_.position(), slot});
  packed_ = Depot::slot_size;
  return bytes.size();
}

/// The reader has nothing to do until the first slice is whole, nor the writer while the last is read. So a
/// message that the reader is waiting for is cut finer.
std::size_t Outlet::slice_size(Slice slice, std::size_t left) {
  if (slice.offset == 0) {
    reclaim_slots();
    backlog_ = loans_->size() > 0;
  }
  const std::size_t fine = backlog_ ? most_bulk : std::max((slice.offset + left) / 8, least_slice);
  return std::min(most_bulk, left < fine * 3 / 2 ? left : fine);
}

bool Outlet::has_earned_depot() { return bulk_to_peer_ > depot_trial && join_depot(); }

bool Outlet::join_depot() {
  if (loans_ != nullptr) return true;
  if (!all_.depot.open()) {
    traits_.prefers_pull = true;
    return false;
  }
  loans_.reset(new (std::nothrow) Depot::Loans);
  if (loans_ == nullptr) return false;
  all_.borrowers.push_back(this);
  pass({Purpose::depot});
  return true;
}

/// Whether this peer may take a slot, and `spare` more after it.
bool Outlet::has_slot(std::size_t spare) const {
  return all_.depot.free.size() > spare && loans_->size() + spare < Depot::slots_per_peer;
}

bool Outlet::find_slot(std::size_t spare) {
  if (all_.depot.free.size() <= spare) {
    for (Outlet* borrower : all_.borrowers) borrower->reclaim_slots();
  } else if (!has_slot(spare)) {
    reclaim_slots();
  }
  return has_slot(spare);
}

void Outlet::reclaim_slots() {
  if (loans_->size() == 0) return;
  const std::uint64_t consumed = ring_.control().consumed.load(std::memory_order_acquire);
  while (loans_->size() > 0 && loans_->front().end <= consumed) all_.depot.free.push(loans_->pop());
}

std::size_t Outlet::send_through_ring(Slice slice, Bytes bytes) {
  bytes = bytes.first(std::min(bytes.size(), ring_slice()));
  const std::size_t size = slice_header_size + bytes.size();
  std::byte* record = reserve(size, Cargo::payload);
  if (record == nullptr) return 0;
  store(record, slice);
  std::memcpy(record + slice_header_size, bytes.data(), bytes.size());
  publish(RecordKind::slice, size, Cargo::payload);
  return bytes.size();
}

}  // namespace sennit::detail::shm
