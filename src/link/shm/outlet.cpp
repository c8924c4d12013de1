#include "link/shm/outlet.hpp"

#include <algorithm>

namespace sennit::detail::shm {
namespace {

constexpr std::size_t small_ring = 32 << 10;
constexpr std::size_t large_ring = 256 << 10;
constexpr std::size_t large_rings_for_speed = 8;
// The two rings together hold this many injects, so a peer that is not reading yet refuses none of them.
constexpr std::uint64_t first_payloads = 64;

constexpr std::size_t large_eager_limit = 16 << 10;
constexpr std::size_t large_slice = large_ring / 8;
constexpr std::size_t small_slice = small_ring / 4;

/// What a record must leave free: room for the `moved` record and, after payload, for some acks.
constexpr std::size_t headroom(Cargo cargo) { return cargo == Cargo::payload ? 2048 : RingSide::alignment; }

struct NewRing {
  Fd file;
  RingMemory memory;
};

Result<NewRing> make_ring(Outlets& all, std::size_t capacity) {
  Result<Fd> file = RingMemory::create(capacity);
  if (!file) return file.status();
  Result<RingMemory> memory = RingMemory::map(*file);
  if (!memory) return memory.status();
  // Idle rings that all start on a page boundary would fight for one cache set in the reader's scan.
  const auto stagger = static_cast<std::size_t>(getpid()) + all.rings_made++;
  memory->control().start.store(stagger % 64 * 64, std::memory_order_relaxed);
  return NewRing{std::move(*file), std::move(*memory)};
}

}  // namespace

Result<std::unique_ptr<Outlet>> Outlet::create(Outlets& all, Peer peer, Fd socket, const Hello& hello) {
  Result<NewRing> ring = make_ring(all, small_ring);
  if (!ring) return ring.status();
  all.blocked.reserve(std::bit_ceil(all.rings_made));
  return std::make_unique<Outlet>(all, peer, std::move(socket), hello, std::move(ring->file),
                                  std::move(ring->memory));
}

Outlet::Outlet(Outlets& all, Peer peer, Fd socket, const Hello& hello, Fd file, RingMemory memory)
    : ring_(std::move(memory)), socket_(std::move(socket)), all_(all), peer_(peer), hello_(hello) {
  // The limits of a large ring, until one is refused: a write that needs it is what asks for it.
  traits_ = {.eager_limit = large_eager_limit, .slice_limit = large_slice, .pullable = true};
  unpassed_.reserve(2);
  unpassed_.push_back(std::move(file));
  all_.unsettled = true;
}

Outlet::~Outlet() {
  std::erase(all_.blocked, this);
  if (large_) --all_.large_rings;
}

std::byte* Outlet::reserve(std::size_t size, Cargo cargo) {
  if (size <= ring_.max_record() && ring_.has_room(RingSide::footprint(size) + headroom(cargo))) [[likely]] {
    return ring_.body();
  }
  return reserve_slowly(size, cargo);
}

[[gnu::noinline]] std::byte* Outlet::reserve_slowly(std::size_t size, Cargo cargo) {
  if (cargo == Cargo::payload && !large_ && !reader_gone_) {
    const bool owed = payloads_ < first_payloads && size <= max_reserved_frame;
    if ((owed || all_.large_rings < large_rings_for_speed) && grow()) return ring_.body();
    traits_.eager_limit = max_inject_size;
    traits_.slice_limit = small_slice;
    traits_.prefers_pull = true;
    size = std::min(size, small_slice + slice_header_size);
  }
  const std::size_t room = RingSide::footprint(size) + headroom(cargo);
  if (wanted_ == 0) all_.blocked.push_back(this);
  wanted_ = wanted_ == 0 ? room : std::min(wanted_, room);
  return nullptr;
}

bool Outlet::grow() {
  Result<NewRing> next = make_ring(all_, large_ring);
  if (!next) return false;
  RingWriter old = std::exchange(ring_, RingWriter(std::move(next->memory)));
  large_ = true;
  ++all_.large_rings;
  traits_ = {.eager_limit = large_eager_limit, .slice_limit = large_slice, .pullable = true};
  // Passing the ring also wakes the reader.
  old.publish(RecordKind::moved, 0);
  unpassed_.push_back(std::move(next->file));
  all_.unsettled = true;
  if (connected_) hand_over();
  return true;
}

bool Outlet::send_slice(Slice slice, Bytes bytes) {
  const std::size_t size = slice_header_size + bytes.size();
  std::byte* record = reserve(size, Cargo::payload);
  if (record == nullptr) return false;
  store(record, slice);
  std::memcpy(record + slice_header_size, bytes.data(), bytes.size());
  publish(RecordKind::slice, size, Cargo::payload);
  return true;
}

bool Outlet::payload_drained() {
  if (payloads_ == 0) return true;
  if (reader_gone_) return ring_.control().consumed.load(std::memory_order_relaxed) >= payload_end_;
  return drained();
}

void Outlet::hand_over() {
  connected_ = true;
  // This fails for a while when too many descriptors are in flight (ETOOMANYREFS), and for good when the
  // peer has gone, which the socket's end reports.
  while (!unpassed_.empty() && pass_ring(socket_, hello_, unpassed_.front()) == 0)
    unpassed_.erase(unpassed_.begin());
  traits_.arrives_on_commit = unpassed_.empty();
}

bool Outlet::unblock() {
  if (!ring_.has_room(wanted_)) return false;
  wanted_ = 0;
  return true;
}

}  // namespace sennit::detail::shm
