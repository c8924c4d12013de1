#include "link/stream/writer.hpp"

#include "link/stream/stream_set.hpp"

namespace sennit::detail::stream {
namespace {

constexpr int sent_at_once = 2;
constexpr int long_burst = 8;
constexpr std::size_t least_batch = 32 << 10;
// Enough for 64 injects to a peer that is still being dialled.
constexpr std::size_t most_pending_payload = 320 << 10;
constexpr std::size_t most_pending_control = most_pending_payload + (512 << 10);
// A pushed message may wait in the buffer if that holds no more than this with it.
constexpr std::size_t most_pending_push = 136 << 10;

/// Takes the link's lock to let go of what a path has given.
template <typename Handle>
class Locked final : public Handle {
 public:
  Locked(ServiceThread& service, std::unique_ptr<Handle> inner)
      : Handle(*inner), service_(service), inner_(std::move(inner)) {}
  ~Locked() override {
    const std::lock_guard lock(service_);
    inner_.reset();
    service_.note_work();
  }

 private:
  ServiceThread& service_;
  std::unique_ptr<Handle> inner_;
};

template <typename Make, typename Handle = typename std::invoke_result_t<Make>::element_type>
std::unique_ptr<Handle> make_locked(ServiceThread& service, Make make) noexcept try {
  const std::lock_guard lock(service);
  std::unique_ptr<Handle> inner = make();
  return inner != nullptr ? std::make_unique<Locked<Handle>>(service, std::move(inner)) : nullptr;
} catch (const std::bad_alloc&) {
  return nullptr;
}

}  // namespace

void Writer::set_traits(bool on_tcp) {
  traits_.eager_limit = (on_tcp ? tcp::TcpPath::tuning : Path::Traits{}).eager_limit;
  traits_.packs = traits_.borrows = on_tcp;
}

void Writer::attach(Path& path, std::uint64_t lead) {
  path_ = &path;
  tuning_ = path.traits();
  lead_ = lead - (accepted_ - pending());
}

void Writer::detach() {
  // The dialler's probe has been confirmed, so this is a position in the stream.
  received_ = std::max(received_, path_->confirmed() - lead_);
  path_ = nullptr;
}

bool Writer::rewind(Bytes unconfirmed, std::uint64_t received) {
  const std::uint64_t written = accepted_ - pending();
  if (received > written || written - received > unconfirmed.size()) return false;
  const Bytes again = unconfirmed.last(written - received);
  Chunk whole(again.size() + pending());
  copy_bytes(std::ranges::copy(again, whole.bytes.get()).out, buffer_.bytes.get() + start_, pending());
  end_ = whole.capacity;
  start_ = 0;
  buffer_ = std::move(whole);
  received_ = received;
  clogged_ = false;
  return true;
}

/// Makes sure that the buffer could hold a record with a body of `size` bytes, so that a write which has
/// begun cannot fail. False if too much is pending already.
bool Writer::make_room(std::size_t size, std::size_t most_pending) {
  if (shut_ || pending() > most_pending) [[unlikely]] {
    refused_ = true;
    return false;
  }
  size += max_head_size + record_alignment;
  if (buffer_.capacity - end_ >= size) [[likely]]
    return true;
  const std::byte* const first = buffer_.bytes.get() + start_;
  Chunk smaller;
  if (buffer_.capacity < pending() + size)
    smaller = std::exchange(buffer_, Chunk(pending() + std::max(pending(), size)));
  if (pending() > 0) std::memmove(buffer_.bytes.get(), first, pending());
  end_ -= std::exchange(start_, 0);
  return true;
}

std::byte* Writer::reserve(std::size_t size, FrameClass frame_class) {
  std::unique_lock lock(set_.service);
  if (!make_room(size, frame_class == FrameClass::payload ? most_pending_payload : most_pending_control))
    return nullptr;
  lock.release();  // Until commit().
  return store(&buffer_.bytes[end_], static_cast<Prefix>(size));
}

void Writer::commit(std::size_t size, FrameClass frame_class) {
  const std::lock_guard lock(set_.service, std::adopt_lock);
  commit_record(sizeof(Prefix) + size, frame_class);
}

/// For one that has been written at the buffer's end, without its trailing padding.
void Writer::commit_record(std::size_t size, FrameClass frame_class) {
  std::memset(&buffer_.bytes[end_ + size], 0, record_alignment);
  size += padding_after(size);
  const bool now = accept(size, frame_class);
  end_ += size;
  if (Bytes only; now) return write_out({&only, 1}, true);
  stream_.schedule();
}

bool Writer::send(Bytes header, std::span<const Bytes> body) {
  const std::size_t size = header.size() + total_size(body);
  if (size <= max_reserved_frame) return Connection::send(header, body);
  const std::lock_guard lock(set_.service);
  if (!make_room(size, most_pending_payload)) return false;
  write_long(nullptr, header, body);
  return true;
}

std::size_t Writer::room_for_slice(std::size_t wanted) const {
  if (!flowing()) return 0;
  if (wanted <= tuning_.least_slice) return wanted;
  const std::size_t room = path_->room();
  return std::max(room - std::min(room, pending() + sizeof(Prefix) + sizeof(Slice)), tuning_.least_slice);
}

/// A slice can wait in the user's buffer, so it is cut to what the path should take, and is copied only if
/// that was wrong. Makes room for it.
std::size_t Writer::slice_size(std::size_t wanted) {
  std::size_t size = std::min(wanted, tuning_.most_slice);
  if (size > promised_) size = std::min(size, std::max(room_for_slice(size), promised_));
  refused_ |= size == 0;
  if (size == 0 || !make_room(size, most_pending_control)) return 0;
  promised_ -= std::min(promised_, size);
  return size;
}

std::size_t Writer::write_slice(Slice slice, Bytes bytes, bool lent) {
  const std::lock_guard lock(set_.service);
  const std::size_t size = slice_size(bytes.size());
  if (size > 0) write_long(&slice, {}, std::array{bytes.first(size)}, lent);
  return size;
}

/// Into the buffer, which the path then takes over.
std::size_t Writer::pack_slice(Slice slice, const Packer& bytes) {
  const std::lock_guard lock(set_.service);
  const std::size_t size = slice_size(std::min(bytes.size, tuning_.most_batch));
  if (size == 0) return 0;
  const Wrapping wrapping(&slice, size, 0, nullptr);
  std::byte* const body = std::ranges::copy(wrapping.head(), &buffer_.bytes[end_]).out;
  bytes.pack(bytes.state, slice.offset, body, size);
  commit_record(wrapping.head().size() + size, FrameClass::payload);
  return size;
}

bool Writer::takes_at_once(std::size_t size) {
  const std::lock_guard lock(set_.service);
  if (!has_path() || size > tuning_.most_pushed) return false;
  if (pending() + size > most_pending_push && room_for_slice(size) < size) return false;
  promised_ = size;
  return true;
}

/// Gives the path the user's own memory, which spares a copy.
void Writer::write_long(const Slice* slice, Bytes header, std::span<const Bytes> body, bool lent) {
  const Wrapping wrapping(slice, header.size() + total_size(body), header.size(), body[0].data(),
                          tuning_.aligns_bodies);
  std::array<Bytes, max_write_pieces> all{Bytes(), wrapping.head(), header};
  *std::ranges::copy(body, all.begin() + 3).out = wrapping.tail();
  const auto pieces = std::span(all).first(4 + body.size());
  write_out(pieces, accept(total_size(std::span<const Bytes>(pieces)), FrameClass::payload), lent);
}

/// Counts a record of `size` bytes into the stream. Returns whether to give it to the path now.
bool Writer::accept(std::size_t size, FrameClass frame_class) {
  accepted_ += size;
  stream_.last_used = set_.burst();
  if (frame_class == FrameClass::payload) payload_end_ = accepted_;
  urgent_ |= frame_class != FrameClass::receipt;
  const bool first = frame_class != FrameClass::receipt && starts_burst();
  // The longer the burst, the less it matters that the peer waits for a batch.
  const std::size_t batch =
      std::min(streaming_ ? SIZE_MAX : std::max(burst_bytes_, least_batch), tuning_.most_batch);
  const bool now = first || pending() + size >= batch;
  if (now) burst_bytes_ += pending() + size;
  return (now || !set_.service.running()) && flowing() && !set_.polling();
}

/// Soon after a long burst another is likely, and writing its first frames alone would take longer than all
/// the rest.
bool Writer::starts_burst() {
  if (std::exchange(burst_, set_.burst()) != set_.burst()) {
    streaming_ = std::exchange(burst_length_, 0) == long_burst && SystemClock().now() - long_burst_at_ < 1ms;
    burst_bytes_ = 0;
  }
  if (burst_length_ < long_burst && ++burst_length_ == long_burst) long_burst_at_ = SystemClock().now();
  return burst_length_ <= sent_at_once && !streaming_;
}

/// With `now`, gives the path what is pending and then the pieces, of which the first is left free for that.
/// What it does not take becomes pending.
void Writer::write_out(std::span<Bytes> pieces, bool now, bool lent) {
  pieces[0] = {buffer_.bytes.get() + start_, pending()};
  std::size_t taken = now ? path_->write_and_keep(pieces, buffer_, lent) : 0;
  if (lent && taken > 0 && keeper() != nullptr) loan_ = lead_ + accepted_;
  // A NIC's path is replaced if it fails.
  if (now && !path_->health() && keeper() != nullptr) [[unlikely]]
    return shut();
  const auto rest_of = [&](Bytes piece) {
    const std::size_t gone = std::min(taken, piece.size());
    taken -= gone;
    return piece.subspan(gone);
  };
  start_ = end_ - rest_of(pieces[0]).size();
  if (pending() == 0) start_ = end_ = 0;
  for (const Bytes piece : pieces.subspan(1)) {
    const Bytes rest = rest_of(piece);
    copy_bytes(buffer_.bytes.get() + std::exchange(end_, end_ + rest.size()), rest.data(), rest.size());
  }
  if (now) clogged_ = urgent_ = pending() > 0;
  if (pending() > 0) stream_.schedule();
}

bool Writer::push() {
  if (Bytes only; has_path() && pending() > 0) write_out({&only, 1}, true);
  return refused_ && room_for_slice(1) > 0 && std::exchange(refused_, false);
}

void Writer::flush() {
  if (Bytes only; urgent_ && flowing()) write_out({&only, 1}, true);
}

void Writer::trim() {
  if (std::exchange(accepted_at_trim_, accepted_) != accepted_ || pending() > 0 ||
      buffer_.capacity <= tuning_.eager_limit)
    return;
  buffer_ = {};
}

std::vector<RailState> Writer::rails() {
  const std::lock_guard lock(set_.service);
  return stream_.tcp() != nullptr ? stream_.tcp()->rails().states() : std::vector<RailState>();
}

/// Whether the stream has reached the peer's host as far as `end`.
bool Writer::has_arrived(std::uint64_t end) {
  const std::lock_guard lock(set_.service);
  if (end <= received_) return true;
  if (path_ == nullptr || end > accepted_ - pending()) return false;
  if (path_->confirmed() < lead_ + end || keeper() != nullptr) path_->seek_confirmation();
  return path_->confirmed() >= lead_ + end;
}

std::unique_ptr<PinnedBuffer> Writer::pin(Bytes bytes, RegisteredMemory* memory) noexcept {
  if (memory == nullptr) return nullptr;
  return make_locked(set_.service, [&] { return has_path() ? path_->pin(bytes, *memory) : nullptr; });
}

std::unique_ptr<RdmaRead> Writer::start_read(const RemoteBuffer& from, const ReadTarget& into,
                                             std::uint64_t transfer) noexcept {
  if (into.memory == nullptr) return nullptr;
  return make_locked(set_.service,
                     [&] { return has_path() ? path_->start_read(from, into, transfer) : nullptr; });
}

bool Writer::register_region(MutableBytes memory, const Terms& terms, std::unique_ptr<MemoryRegion>& region) {
  const std::lock_guard lock(set_.service);
  return has_path() && path_->register_region(memory, terms, region);
}

bool Writer::post_rdma(const RdmaOp& op) noexcept try {
  const std::lock_guard lock(set_.service);
  return has_path() && !stream_.has_left_paths() && path_->post_rdma(op);
} catch (const std::bad_alloc&) {
  return false;
}

}  // namespace sennit::detail::stream
