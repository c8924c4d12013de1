#include "link/tcp/outlet.hpp"

#include <algorithm>

#include "link/stream/framing.hpp"

namespace sennit::detail::tcp {
namespace {

constexpr int sent_at_once = 2;
constexpr int long_burst = 8;
constexpr std::size_t least_slice = 64 << 10;
constexpr std::size_t least_batch = 32 << 10;
constexpr std::size_t most_batch = 256 << 10;
// Enough for 64 injects to a peer that is still being dialled.
constexpr std::size_t payload_staging = 320 << 10;
constexpr std::size_t control_staging = payload_staging + (512 << 10);

}  // namespace

Outlet::Outlet(Flusher& flusher, Peer peer) : flusher_(flusher), peer_(peer) {
  traits_ = {.eager_limit = eager_limit};
}

/// Makes room to stage a body of `size` bytes, unless more than `limit` are staged already.
bool Outlet::admit(std::size_t size, std::size_t limit) {
  if (broken_ || staged() > limit) {
    blocked_ = true;
    flusher_.enlist(*this);
    return false;
  }
  size += max_head_size + record_alignment;
  if (staging_.capacity() - staging_.size() < size) {
    staging_.erase(staging_.begin(),
                   staging_.begin() + static_cast<std::ptrdiff_t>(std::exchange(staging_start_, 0)));
    if (staging_.capacity() < staging_.size() + size)
      staging_.reserve(std::max(2 * staging_.size(), staging_.size() + size));
  }
  return true;
}

std::byte* Outlet::reserve(std::size_t size, FrameClass frame_class) {
  std::unique_lock lock(flusher_.mutex());
  if (!admit(size, frame_class == FrameClass::payload ? payload_staging : control_staging)) return nullptr;
  lock.release();  // Until commit().
  return store(flusher_.scratch(), static_cast<Prefix>(size));
}

void Outlet::commit(std::size_t size, FrameClass frame_class) {
  const std::lock_guard lock(flusher_.mutex(), std::adopt_lock);
  size += sizeof(Prefix);
  std::memset(flusher_.scratch() + size, 0, record_alignment);
  write(std::array{Bytes(flusher_.scratch(), size + padding_after(size))}, frame_class);
}

bool Outlet::send(Bytes header, std::span<const Bytes> body) {
  const std::size_t size = header.size() + total_size(body);
  if (size <= max_reserved_frame) return Connection::send(header, body);
  const std::lock_guard lock(flusher_.mutex());
  if (!admit(size, payload_staging)) return false;
  const Wrapping wrapping(nullptr, size, header.size(), body[0].data());
  std::array<Bytes, 3 + max_segments> pieces{wrapping.head(), header};
  *std::ranges::copy(body, pieces.begin() + 2).out = wrapping.tail();
  write(std::span(pieces).first(3 + body.size()), FrameClass::payload);
  return true;
}

std::size_t Outlet::send_slice(Slice slice, Bytes bytes) {
  const std::lock_guard lock(flusher_.mutex());
  // A slice can wait where it is, so it is cut to what the socket should take, and copied only if that was
  // wrong.
  const bool flowing = socket_ != nullptr && !clogged_;
  const std::size_t room =
      flowing && bytes.size() > least_slice ? socket_->room() / least_slice * least_slice : 0;
  bytes = bytes.first(std::min(bytes.size(), std::clamp(room, least_slice, slice_limit)));
  if (!admit(bytes.size(), flowing ? most_batch : 0)) return 0;
  const Wrapping wrapping(&slice, bytes.size(), 0, bytes.data());
  write(std::array{wrapping.head(), bytes, wrapping.tail()}, FrameClass::payload);
  return bytes.size();
}

bool Outlet::takes_at_once(std::size_t size) {
  if (size > slice_limit) return false;
  const std::lock_guard lock(flusher_.mutex());
  return socket_ != nullptr && !clogged_ && socket_->room() >= staged() + size + least_slice;
}

void Outlet::write(std::span<const Bytes> pieces, FrameClass frame_class) {
  if (ending_) [[unlikely]]
    return;
  const std::size_t size = total_size(pieces);
  accepted_ += size;
  if (frame_class == FrameClass::payload) payload_end_ = accepted_;
  const bool first = frame_class != FrameClass::receipt && starts_burst();
  // The longer the burst, the less it matters that the peer waits for a batch.
  const std::size_t batch = streaming_ ? most_batch : std::clamp(burst_bytes_, least_batch, most_batch);
  const bool now = first || staged() + size >= batch;
  if (now) burst_bytes_ += staged() + size;
  if (socket_ != nullptr && !clogged_ && (now || !flusher_.running())) {
    transmit(pieces);
  } else {
    for (const Bytes piece : pieces) staging_.insert(staging_.end(), piece.begin(), piece.end());
    urgent_ |= frame_class != FrameClass::receipt;
  }
  if (staged() > 0) flusher_.enlist(*this);
}

/// Soon after a long burst another is likely, and writing its first frames alone would take longer than all
/// the rest.
bool Outlet::starts_burst() {
  if (std::exchange(burst_poll_, flusher_.bursts()) != flusher_.bursts()) {
    streaming_ = std::exchange(burst_length_, 0) == long_burst && SystemClock().now() - long_since_ < 1ms;
    burst_bytes_ = 0;
  }
  if (burst_length_ < long_burst && ++burst_length_ == long_burst) long_since_ = SystemClock().now();
  return burst_length_ <= sent_at_once && !streaming_;
}

/// Writes what is staged and then `pieces`, in one call, and stages what the socket does not take.
void Outlet::transmit(std::span<const Bytes> pieces) {
  std::array<iovec, 4 + max_segments> vector;
  std::size_t count = 0;
  if (staged() > 0) vector[count++] = to_iovec(Bytes(staging_).subspan(staging_start_));
  for (const Bytes piece : pieces) vector[count++] = to_iovec(piece);
  const ssize_t result = socket_->write(std::span(vector).first(count));

  // A write error must not stop the reading, which is what will report the peer as gone.
  broken_ = result < 0;
  std::size_t taken = broken_ ? SIZE_MAX : static_cast<std::size_t>(result);
  if (!broken_) written_ += taken;
  const std::size_t of_staged = std::min(taken, staged());
  taken -= of_staged;
  staging_start_ += of_staged;
  if (staged() == 0) {
    staging_.clear();
    staging_start_ = 0;
  }
  for (const Bytes piece : pieces) {
    const Bytes rest = piece.subspan(std::min(taken, piece.size()));
    taken -= piece.size() - rest.size();
    staging_.insert(staging_.end(), rest.begin(), rest.end());
  }
  clogged_ = urgent_ = staged() > 0;
}

bool Outlet::write_staged() {
  if (socket_ == nullptr || staged() == 0) return false;
  const std::size_t before = staged();
  transmit({});
  return staged() != before;
}

bool Outlet::push(Time now) {
  if (socket_ == nullptr && !broken_ && now >= dial->due()) {
    const Dial::State state = dial->advance(now);
    if (state == Dial::State::connected || state == Dial::State::answered) socket_ = dial->socket();
    if (state == Dial::State::failed) {
      broken_ = true;
      staging_.clear();
    }
  }
  return write_staged();
}

bool Outlet::unblock() {
  if (!blocked_ || broken_ || clogged_ || socket_ == nullptr) return false;
  blocked_ = false;
  return true;
}

void Outlet::trim() {
  if (std::exchange(accepted_at_trim_, accepted_) == accepted_ && staged() == 0 &&
      staging_.capacity() > 2 * least_batch)
    staging_ = std::vector<std::byte>();
}

bool Outlet::in_flight() {
  if (acknowledged_ == written_) return false;
  if (const std::optional<std::size_t> queued = socket_->unacknowledged()) {
    acknowledged_ = written_ - std::min(written_, *queued);
  } else if (ending_ && staged() == 0 && socket_->finish()) {
    acknowledged_ = written_;
  }
  return acknowledged_ < written_;
}

bool Outlet::awaits_last_ack() {
  return ending_ && !broken_ && in_flight() && !socket_->unacknowledged() && socket_->error() == 0;
}

bool Outlet::reached(std::uint64_t end) {
  if (end == 0) return true;
  if (disowned_) return false;
  if (acknowledged_ < end && end <= written_) in_flight();
  return acknowledged_ >= end;
}

void Outlet::end_stream() {
  const std::lock_guard lock(flusher_.mutex());
  ending_ = true;
}

bool Outlet::payload_drained() {
  const std::lock_guard lock(flusher_.mutex());
  return reached(payload_end_);
}

bool Outlet::drained() {
  const std::lock_guard lock(flusher_.mutex());
  return reached(accepted_);
}

}  // namespace sennit::detail::tcp
