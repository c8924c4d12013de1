// Writing frames to a ring, waiting for room, and replacing the ring.

#include "link/shm/ring/outbound.hpp"

#include <algorithm>

#include "link/shm/shared_region.hpp"

namespace sennit::detail::shm {
namespace {

// With the bounce pool, these keep an endpoint that writes to 64 peers under 4 MiB.
constexpr std::size_t tiny_ring = 16 << 10;
constexpr std::size_t small_ring = 32 << 10;
constexpr std::size_t large_ring = 256 << 10;
constexpr std::size_t small_rings = 16;
constexpr std::size_t large_rings_for_speed = 4;
// The two rings together hold this many injects, so a peer that is not reading yet refuses none of them.
constexpr std::uint64_t first_payloads = 64;

constexpr std::size_t large_eager_limit = most_bulk;

struct NewRing {
  Fd file;
  RingMemory memory;
};

Result<NewRing> make_ring(std::size_t capacity, std::uint64_t start) {
  Result<Fd> file = RingMemory::create(capacity);
  if (!file) return file.status();
  Result<RingMemory> memory = RingMemory::map(*file);
  if (!memory) return memory.status();
  memory->control().start.store(start, std::memory_order_relaxed);
  return NewRing{std::move(*file), std::move(*memory)};
}

}  // namespace

Result<std::unique_ptr<Outbound>> Outbound::create(OutboundSet& all, Peer peer, SharedSocket socket,
                                                   const Hello& hello) {
  // Idle rings that all start on a page boundary would fight for one cache set in the reader's scan.
  const auto stagger = static_cast<std::size_t>(getpid()) + all.rings_made++;
  Result<NewRing> ring = make_ring(all.count < small_rings ? small_ring : tiny_ring, stagger % 64 * 64);
  if (!ring) return ring.status();
  for (auto* list : {&all.blocked, &all.pool_users}) list->reserve(std::bit_ceil(all.count + 1));
  return std::make_unique<Outbound>(all, peer, std::move(socket), hello, std::move(ring->file),
                                    std::move(ring->memory));
}

Outbound::Outbound(OutboundSet& all, Peer peer, SharedSocket socket, const Hello& hello, Fd file,
                   RingMemory memory)
    : ring_(std::move(memory)), socket_(std::move(socket)), all_(all), peer_(peer), hello_(hello) {
  // Advertise a large ring's limit until one is refused: the first write that needs it grows the ring.
  traits_ = {.eager_limit = large_eager_limit, .pullable = true, .packs = true};
  unpassed_.reserve(files_for_frames);
  pass({Purpose::ring, std::move(file)});
  ++all_.count;
}

Outbound::~Outbound() {
  --all_.count;
  std::erase(all_.blocked, this);
  std::erase(all_.pool_users, this);
  if (all_.last == &ring_) all_.last = nullptr;
  if (large_) --all_.large_rings;
  if (slots_ == nullptr) return;
  // A dropped peer that still lives could read its slots, so those are never reused.
  reclaim_slots();
  while (reader_gone_ && slots_->size() > 0) all_.bounce_pool.free.push(slots_->pop());
}

std::byte* Outbound::reserve(std::size_t size, FrameClass frame_class) {
  if (size <= ring_.max_record() && ring_.has_room(RingSide::footprint(size) + headroom(frame_class)))
      [[likely]] {
    return ring_.body();
  }
  return reserve_slowly(size, frame_class);
}

// The reader polls a record's first line, and takes it back between stores that are not close together. So
// these write the header last.

bool Outbound::send(Bytes header, std::span<const Bytes> body) {
  const std::size_t size = header.size() + total_size(body);
  if (size >= least_bounced || (size >= least_lone_bounced && !all_.in_burst() && bounces_lone_frames()))
    return send_bulk(header, body, size);
  std::byte* const frame = reserve(size, FrameClass::payload);
  if (frame == nullptr) return false;
  gather(frame + header.size(), body);
  copy_bytes(frame, header.data(), header.size());
  commit(size, FrameClass::payload);
  return true;
}

template <typename Copy>
void Outbound::write_short(std::uint64_t first, std::uint64_t second, std::size_t size, Copy copy) {
  const std::uint64_t start = ring_.position();
  short_room_ -= std::min(short_room_, RingSide::end_of(start, short_header + size) - start);
  ring_.publish(RecordKind::frame, short_header + size, [&](std::byte* frame) {
    copy(frame + short_header);
    store(store(frame, first), second);
  });
  payload_end_ = ring_.position();
  announce(RecordKind::frame, short_header + size);
}

// A body of up to one word makes the shortest record. send_longer() is separate so that this case has
// constant sizes, calls nothing, and so saves no registers.
[[gnu::flatten]] void Outbound::send_short(std::uint64_t first, std::uint64_t second, Bytes body) noexcept {
  if (body.size() > sizeof first) return send_longer(first, second, body);
  write_short(first, second, body.size(), [&](std::byte* to) { copy_bytes(to, body.data(), body.size()); });
}

[[gnu::noinline, gnu::flatten]] void Outbound::send_longer(std::uint64_t first, std::uint64_t second,
                                                           Bytes body) noexcept {
  write_short(first, second, body.size(), [&](std::byte* to) {
    body.size() > copied_inline ? void(std::memcpy(to, body.data(), body.size()))
                                : copy_bytes(to, body.data(), body.size());
  });
  if (body.size() > copied_inline) expect_another(short_header + body.size());
}

void Outbound::publish(RecordKind kind, std::size_t size, FrameClass frame_class) {
  ring_.publish(kind, size);
  if (frame_class == FrameClass::payload) {
    payload_end_ = ring_.position();
    ++payloads_;
  }
  // The margin covers the last short frame's overhead. send_short() does not update `payloads_`, so it is off
  // until that count no longer matters.
  const std::size_t kept = headroom(FrameClass::payload) + 2 * cache_line;
  short_room_ = payloads_ < first_payloads ? 0 : std::clamp(ring_.room(), kept, kept + least_bulk) - kept;
  announce(kind, size);
  expect_another(size);
}

[[gnu::noinline]] std::byte* Outbound::reserve_slowly(std::size_t size, FrameClass frame_class) {
  if (frame_class == FrameClass::payload && !large_ && !reader_gone_) {
    const bool owed = payloads_ < first_payloads && !sliced_ && size <= max_reserved_frame;
    const bool arrived_on_commit = traits_.arrives_on_commit;
    if (!((owed || all_.large_rings < large_rings_for_speed) && grow())) {
      traits_.eager_limit = ring_slice();
      size = std::min(size, ring_slice() + max_reserved_frame - max_inject_size);
    } else if (traits_.arrives_on_commit == arrived_on_commit) {
      return ring_.body();
    }
  }
  await_room(RingSide::footprint(size) + headroom(frame_class));
  return nullptr;
}

void Outbound::await_room(std::size_t room) {
  block();
  room_wanted_ = room_wanted_ == 0 ? room : std::min(room_wanted_, room);
}

void Outbound::block() {
  if (room_wanted_ == 0 && !slot_wanted_) all_.blocked.push_back(this);
}

bool Outbound::unblock() {
  const bool room = room_wanted_ != 0 && ring_.has_room(room_wanted_);
  if (slot_wanted_) reclaim_slots();
  const bool slot = slot_wanted_ && (has_slot(0) || slots_->size() == 0);
  if (!room && !slot) return false;
  room_wanted_ = 0;
  slot_wanted_ = false;
  return true;
}

std::size_t Outbound::ring_slice() const { return std::min(ring_.capacity(), small_ring) / 4; }

/// Moves the records of a ring that the peer does not have yet to a new file.
bool Outbound::replace_unread_ring(Unpassed& waiting, std::size_t capacity) {
  Result<NewRing> next = make_ring(capacity, ring_.control().start.load());
  if (!next) return false;
  RingWriter successor(std::move(next->memory));
  successor.inherit(ring_);
  ring_ = std::move(successor);
  waiting.ring = std::move(next->file);
  return true;
}

bool Outbound::grow() {
  if (!unpassed_.empty() && unpassed_.front().purpose == Purpose::ring) {
    if (!replace_unread_ring(unpassed_.front(), large_ring)) return false;
    if (connected_) hand_over();
  } else {
    // Positions continue from ring to ring, so the new one's progress also frees the old one's slots.
    Result<NewRing> next = make_ring(large_ring, ring_.position() + RingSide::alignment);
    if (!next) return false;
    ring_.publish(RecordKind::moved, 0);
    ring_ = RingWriter(std::move(next->memory));
    pass({Purpose::ring, std::move(next->file)});  // This also wakes the reader.
  }
  short_room_ = 0;
  large_ = true;
  ++all_.large_rings;
  traits_.eager_limit = large_eager_limit;
  return true;
}

void Outbound::pass(Unpassed file) {
  unpassed_.push_back(std::move(file));
  all_.unsettled = true;
  if (connected_) hand_over();
}

const Fd& Outbound::file_of(const Unpassed& file) const {
  switch (file.purpose) {
    case Purpose::bounce_pool: return all_.bounce_pool.file();
    case Purpose::liveness: return all_.liveness->file();
    case Purpose::region: return *file.region;
    default: return file.ring;
  }
}

void Outbound::hand_over() {
  connected_ = true;
  // The kernel lets all of a user's processes together have no more descriptors in flight than one may open.
  // So this fails for a while when many peers meet at once. It fails for good when the peer has gone, which
  // the socket's end reports.
  for (; !unpassed_.empty() && file_of(unpassed_.front()); unpassed_.erase(unpassed_.begin())) {
    const Purpose purpose = answering_ ? Purpose::ring_back : unpassed_.front().purpose;
    const int error = pass_file(*socket_, {hello_, purpose}, file_of(unpassed_.front()));
    all_.congested = error == ETOOMANYREFS;
    if (error != 0) break;
    ++all_.files_passed;
    answering_ = false;
    introduced_ = true;
  }
  // So that the peer need not dial a second socket meanwhile.
  if (!introduced_) introduced_ = send_header(*socket_, {hello_, Purpose::hello});
  // Close the rings' files, or each waiting peer would hold a descriptor when they are scarcest.
  if (all_.congested) {
    for (Unpassed& file : unpassed_) file.ring = {};
  }
  traits_.arrives_on_commit = unpassed_.empty();
}

void Outbound::settle() {
  doorbell_.repeat(*socket_);
  if (all_.congested) return;
  const auto waiting = std::ranges::find(unpassed_, Purpose::ring, &Unpassed::purpose);
  if (waiting != unpassed_.end() && !waiting->ring) replace_unread_ring(*waiting, ring_.capacity());
  hand_over();
}

bool Outbound::share(const Allocation& memory) {
  const auto* region = dynamic_cast<const SharedRegion*>(&memory);
  if (region == nullptr || region->file() == nullptr) return false;
  unpassed_.reserve(std::bit_ceil(unpassed_.size() + 2 + files_for_frames));
  if (windows_++ == 0) pass({Purpose::liveness});
  pass({.purpose = Purpose::region, .region = region->file()});
  // Without room for this, the answer to the operation has to wait too, and the file is likely to be first.
  if (ring_.has_room(RingSide::footprint(sizeof windows_) + headroom(FrameClass::control))) {
    store(ring_.body(), windows_);
    publish(RecordKind::window, sizeof windows_, FrameClass::control);
  }
  return true;
}

bool Outbound::payload_drained() {
  if (payloads_ == 0) return true;
  if (reader_gone_) return ring_.control().consumed.load(std::memory_order_relaxed) >= payload_end_;
  return drained();
}

}  // namespace sennit::detail::shm
