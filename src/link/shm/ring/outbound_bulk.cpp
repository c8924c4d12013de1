// Long frames and slices, most of which go through the bounce pool.

#include <algorithm>

#include "link/shm/ring/outbound.hpp"

namespace sennit::detail::shm {
namespace {

constexpr std::size_t least_slice = 16 << 10;
// A bounce pool's first page faults cost as much as it saves on this many bytes.
constexpr std::uint64_t bounce_threshold = 12 << 20;
// Frames go before slices, so bounced frames could otherwise take every slot that comes free.
constexpr std::size_t slots_kept_for_slices = 8;
// The reader's CPU prefetches about this far past what it copies. In a burst that is the next frame, but
// after a lone one it is lines that the writer would have to take back.
constexpr std::size_t prefetcher_reach = 1024;
constexpr std::size_t burst_lookahead = 4096;  // How far a burst prefetches for writing.

/// Bulk copies are fastest between addresses that lie alike in their cache lines.
std::size_t distance_to_match(const std::byte* to, const std::byte* from) {
  return (reinterpret_cast<std::uintptr_t>(from) - reinterpret_cast<std::uintptr_t>(to)) % cache_line;
}

}  // namespace

/// A ring's lines are still in the reader's own cache when the writer comes round to them again, and the
/// bounce pool's are not. That gains nothing where the copier writes past the caches.
[[gnu::noinline]] bool Outbound::send_bulk(Bytes header, std::span<const Bytes> body, std::size_t size) {
  const bool arrived_on_commit = traits_.arrives_on_commit;
  // A frame that needs a file which is still to be passed would not outlive this process.
  const bool bounced =
      (size < least_bulk || !copier_.reader_is_far()) && is_worth_bouncing() && unpassed_.empty();
  if (traits_.arrives_on_commit != arrived_on_commit) {
    await_room(RingSide::alignment);
    return false;
  }
  if (!(bounced && send_bounced(header, body, size)) && !send_padded(header, body, size)) return false;
  bulk_to_peer_ += size;
  return true;
}

/// With many users, another peer takes a slot before its prefetched lines are used.
bool Outbound::bounces_lone_frames() const {
  constexpr std::size_t most_users = 16;
  return bulk_to_peer_ > bounce_threshold &&
         all_.pool_users.size() + (slots_ == nullptr ? 1 : 0) <= most_users;
}

void Outbound::note_lone_frame(std::size_t size) {
  bulk_to_peer_ += size;
  if (bounces_lone_frames()) short_room_ = std::min(short_room_, least_lone_bounced - short_header);
}

bool Outbound::send_bounced(Bytes header, std::span<const Bytes> body, std::size_t size) {
  if (!ring_.has_room(RingSide::footprint(sizeof(BouncePool::FrameRef)) + headroom(FrameClass::payload)))
    return false;
  if (slots_->size() == 0 || packed_ + size + cache_line > BouncePool::slot_size) {
    if (!find_slot(slots_kept_for_slices)) return false;
    slots_->push({0, all_.bounce_pool.free.pop().slot});
    packed_ = 0;
  }
  BouncePool::SlotQueue::Entry& entry = slots_->back();
  std::byte* frame = all_.bounce_pool.at(entry.slot) + packed_;
  const std::size_t padding = distance_to_match(frame + header.size(), body[0].data());
  frame += padding;
  packed_ += (padding + size + cache_line - 1) / cache_line * cache_line;
  copy_bytes(frame, header.data(), header.size());
  copier_.fill(frame + header.size(), body);
  store(ring_.body(), BouncePool::FrameRef{static_cast<std::uint32_t>(frame - all_.bounce_pool.at(0)),
                                           static_cast<std::uint32_t>(size)});
  publish(RecordKind::frame_ref, sizeof(BouncePool::FrameRef), FrameClass::payload);
  entry.end = ring_.position();
  // Keep the next frame of this size out of send_short(), so that it is bounced too.
  short_room_ = std::min(short_room_, all_.in_burst() ? least_bounced : least_lone_bounced - short_header);
  if (!all_.in_burst()) packed_ += prefetcher_reach;
  if (size <= BouncePool::longest_prefetched)
    prefetch_slot(packed_ + (all_.in_burst() ? burst_lookahead : 0), size + cache_line);
  return true;
}

/// `start` is an offset in the latest slot, and may lie past its end.
void Outbound::prefetch_slot(std::size_t start, std::size_t size) const {
  const BouncePool& bounce_pool = all_.bounce_pool;
  if (start + size <= BouncePool::slot_size) {
    prefetch_lines_for_write({bounce_pool.at(slots_->back().slot) + start, size});
  } else if (bounce_pool.free.size() > 0) {
    prefetch_lines_for_write(
        {bounce_pool.at(bounce_pool.free.front().slot) + (start - std::min(start, BouncePool::slot_size)),
         size});
  }
}

bool Outbound::send_padded(Bytes header, std::span<const Bytes> body, std::size_t size) {
  std::byte* const record = reserve(size + cache_line, FrameClass::payload);
  if (record == nullptr) return false;
  const std::size_t padding = 1 + distance_to_match(record + 1 + header.size(), body[0].data());
  ring_.prefetch_end(padding + size);
  copier_.fill(record + padding + header.size(), body);
  copy_bytes(record + padding, header.data(), header.size());
  *record = static_cast<std::byte>(padding);
  publish(RecordKind::padded, padding + size, FrameClass::payload);
  return true;
}

bool Outbound::takes_at_once(std::size_t size) {
  // Beyond this the round trip hardly shows, and a message that comes early should not be copied once more.
  constexpr std::size_t longest = 128 << 10;
  if (size > longest) return false;
  // The threshold only helps a peer that can pull. Any other would use the bounce pool anyway.
  if (bulk_to_peer_ < bounce_threshold && ring_.control().pulls_denied.load(std::memory_order_relaxed) != 0)
    bulk_to_peer_ = bounce_threshold;
  bulk_to_peer_ += size;
  if (!is_worth_bouncing()) return false;
  const std::size_t slices = size / least_slice + 1;
  // The RTS, the SliceRefs, and a short last slice, which goes through the ring.
  const std::size_t records = (slices + 1) * 2 * cache_line + RingSide::footprint(max_reserved_frame);
  return find_slot(slices - 1) && ring_.has_room(records + headroom(FrameClass::payload));
}

Pulling Outbound::favours_pull(std::size_t size) {
  announced_by_peer_ += size;
  if (announced_by_peer_ <= bounce_threshold) return Pulling::yes;
  // A pull is one copy and slices are two, which matters when no core is spare and copies are slow. Now and
  // then the peer streams anyway, to measure whether the cores are still far apart.
  const bool far =
      copier_.reader_is_far() && announced_by_peer_ % (16 * bounce_threshold) >= bounce_threshold;
  return far ? Pulling::if_sending_too : Pulling::no;
}

std::size_t Outbound::send_slice(Slice slice, Bytes bytes) {
  return write_slice(slice, bytes.size(),
                     [&](std::byte* to, std::size_t size) { copier_.fill(to, bytes.first(size)); });
}

std::size_t Outbound::pack_slice(Slice slice, const Packer& bytes) {
  return write_slice(slice, bytes.size, [&](std::byte* to, std::size_t size) {
    bytes.pack(bytes.state, slice.offset, to, size);
  });
}

template <typename Fill>
std::size_t Outbound::write_slice(Slice slice, std::size_t size, Fill fill) {
  // Slices can wait where they are, and must not earn every peer a large ring.
  sliced_ = true;
  if (size <= max_inject_size || !join_bounce_pool()) return send_through_ring(slice, size, fill);
  BouncePool& bounce_pool = all_.bounce_pool;
  if (!find_slot(0)) {
    // Slots that other peers hold may not come back for as long as those are stopped.
    if (slots_->size() == 0) return send_through_ring(slice, size, fill);
    block();
    slot_wanted_ = true;
    return 0;
  }

  std::byte* record = reserve(sizeof(BouncePool::SliceRef), FrameClass::payload);
  if (record == nullptr) return 0;
  size = slice_size(slice, size);
  const std::uint32_t slot = bounce_pool.free.pop().slot;
  fill(bounce_pool.at(slot), size);
  store(record, BouncePool::SliceRef{slice, slot, static_cast<std::uint32_t>(size)});
  publish(RecordKind::slice_ref, sizeof(BouncePool::SliceRef), FrameClass::payload);
  slots_->push({ring_.position(), slot});
  packed_ = BouncePool::slot_size;
  return size;
}

/// The reader has nothing to do until the first slice is whole, nor the writer while the last is read. So a
/// message that the reader is waiting for is cut finer.
std::size_t Outbound::slice_size(Slice slice, std::size_t left) {
  if (slice.offset == 0) {
    reclaim_slots();
    backlog_ = slots_->size() > 0;
  }
  const std::size_t fine = backlog_ ? most_bulk : std::max((slice.offset + left) / 8, least_slice);
  return std::min(most_bulk, left < fine * 3 / 2 ? left : fine);
}

bool Outbound::is_worth_bouncing() { return bulk_to_peer_ > bounce_threshold && join_bounce_pool(); }

bool Outbound::join_bounce_pool() {
  if (slots_ != nullptr) return true;
  if (!all_.bounce_pool.open()) {
    traits_.prefers_pull = true;
    return false;
  }
  slots_.reset(new (std::nothrow) BouncePool::SlotQueue);
  if (slots_ == nullptr) return false;
  all_.pool_users.push_back(this);
  pass({Purpose::bounce_pool});
  return true;
}

/// Whether this peer may take a slot, and `spare` more after it.
bool Outbound::has_slot(std::size_t spare) const {
  return all_.bounce_pool.free.size() > spare && slots_->size() + spare < BouncePool::slots_per_peer;
}

bool Outbound::find_slot(std::size_t spare) {
  if (all_.bounce_pool.free.size() <= spare) {
    for (Outbound* user : all_.pool_users) user->reclaim_slots();
  } else if (!has_slot(spare)) {
    reclaim_slots();
  }
  return has_slot(spare);
}

void Outbound::reclaim_slots() {
  if (slots_->size() == 0) return;
  const std::uint64_t consumed = ring_.control().consumed.load(std::memory_order_acquire);
  while (slots_->size() > 0 && slots_->front().end <= consumed) all_.bounce_pool.free.push(slots_->pop());
}

template <typename Fill>
std::size_t Outbound::send_through_ring(Slice slice, std::size_t size, Fill fill) {
  size = std::min(size, ring_slice());
  std::byte* record = reserve(slice_header_size + size, FrameClass::payload);
  if (record == nullptr) return 0;
  store(record, slice);
  fill(record + slice_header_size, size);
  publish(RecordKind::slice, slice_header_size + size, FrameClass::payload);
  return size;
}

}  // namespace sennit::detail::shm
