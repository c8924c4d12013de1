// A resumable stream's writer: choosing rails, writing segments, and going back after a loss.

#include <cassert>

#include "link/resume/resumable_stream.hpp"

namespace sennit::detail::resume {

using Kind = SegmentHeader::Kind;

void ResumableStream::attach(Rail& rail) {
  // Of two on one route, the newer is the less likely to be dead.
  rails_.insert(std::ranges::lower_bound(rails_, rail.route, {}, &Rail::route), &rail);
  rail.out.open = true;
  rail.out.held_back = true;  // Perhaps a hello.
  if (open_rails_++ == 0) go_back();
  if (received() > 0) ack_wanted_ = true;  // So that the peer repeats no more than it must.
}

void ResumableStream::stop_writing(Rail& rail) {
  if (!rail.out.open) return;
  rail.out.open = false;
  if (--open_rails_ > 0) go_back();
}

void ResumableStream::go_back() {
  lacks_bytes_ = false;
  next_ = acknowledged();
  ack_requested_at_ = 0;
  doubt_confirmations();
}

void ResumableStream::close(Rail& rail, Kind last) {
  confirm();
  finish_segment(rail);
  say(rail, last);
  stop_writing(rail);
}

void ResumableStream::close_all(Kind last) {
  confirm();
  for (Rail* rail : rails_) {
    finish_segment(*rail);
    say(*rail, last);
  }
  for (Rail* rail : rails_) rail->out.open = false;
  open_rails_ = 0;
}

void ResumableStream::detach(Rail& rail) {
  if (rail.out.open) confirm();
  stop_writing(rail);
  std::erase(rails_, &rail);
}

void ResumableStream::collect_acks() {
  log_.acknowledge(std::min(peer_received_.load(std::memory_order_relaxed), furthest_));
  next_ = std::max(next_, acknowledged());
}

bool ResumableStream::clogged() const {
  return next_ < written() || written() - acknowledged() >= sizes_.window ||
         std::ranges::any_of(rails_, [](const Rail* rail) { return rail->out.open && rail->busy(); });
}

std::size_t ResumableStream::room() const {
  std::size_t most = 0;
  for (const Rail* rail : rails_) most = std::max(most, rail->out.open ? rail->pipe.room() : 0);
  return most;
}

bool ResumableStream::write(std::span<const Bytes> pieces, Chunk* first, bool lent) {
  if (clogged()) [[unlikely]] {
    push();
    if (next_ < written() || written() - acknowledged() >= sizes_.window) return false;
  }
  const std::size_t size = total_size(pieces);
  assert(size <= longest_write && pieces.size() <= most_pieces);
  const bool adopts =
      first != nullptr && pieces[0].size() >= std::max(sizes_.least_borrowed, first->capacity / 3);
  const auto borrows = [&](const Bytes& piece) {
    return lent && piece.size() >= sizes_.least_borrowed && (first == nullptr || &piece != pieces.data());
  };
  const std::span<const Bytes> rest = pieces.subspan(adopts ? 1 : 0);
  Chunk replacement;
  try {
    std::size_t copied = 0;
    for (const Bytes& piece : rest) copied += borrows(piece) ? 0 : piece.size();
    log_.reserve(pieces.size(), copied);
    if (adopts) replacement = pool_.take(first->capacity);
  } catch (const std::bad_alloc&) {
    return false;
  }

  // The peer need not wait for the copy.
  Rail* rail = open_rails_ == 1 || size < sizes_.stripe / 4 ? choose_rail(size) : nullptr;
  const bool at_once = rail != nullptr && !rail->busy();
  if (at_once) {
    begin_segment(*rail, size);
    put(*rail, pieces);
  }
  collect_acks();
  if (adopts) log_.adopt(pieces[0], std::exchange(*first, std::move(replacement)));
  for (const Bytes& piece : rest) borrows(piece) ? log_.borrow(piece) : log_.copy(piece);
  if (!at_once) push();
  if (!lent) return true;
  // So only a replay needs the lender's memory, and an exit can let go of that without holding up what
  // follows.
  std::uint64_t unsent = next_;
  for (const Rail* each : rails_) {
    if (each->out.open && each->out.at < each->out.end) unsent = std::min(unsent, each->out.at);
  }
  log_.copy_borrowed(std::max(unsent, written() - size), written());
  return true;
}

[[gnu::noinline]] void ResumableStream::push() {
  constexpr std::size_t longest_segment = 1 << 20;
  collect_acks();
  for (Rail* rail : rails_) finish_segment(*rail);
  while (next_ < written() && !lacks_bytes_) {
    const std::size_t size = std::min(written() - next_, open_rails_ > 1 ? sizes_.stripe : longest_segment);
    Rail* rail = choose_rail(size);
    if (rail == nullptr || rail->busy()) return;
    begin_segment(*rail, size);
    finish_segment(*rail);
  }
}

/// A long segment takes the rail that would deliver it first, even if that means waiting for room. Giving it
/// to any that has room would let a management network hold up one that is a hundred times as fast.
Rail* ResumableStream::choose_rail(std::size_t size) {
  Rail* best = nullptr;
  double least = 0;
  for (Rail* rail : rails_) {
    if (!rail->out.open) continue;
    if (open_rails_ == 1 || size < sizes_.stripe / 4) return rail;
    const std::size_t queued = rail->pipe.unacknowledged().value_or(0);
    rail->out.pace.observe(clock_.now(), rail->out.written, queued);
    const double time = rail->out.pace.time_for(queued + (rail->out.end - rail->out.at) + size);
    if (best != nullptr && time >= least) continue;
    best = rail;
    least = time;
  }
  return best;
}

void ResumableStream::begin_segment(Rail& rail, std::size_t size, Kind kind) {
  const std::uint64_t ack = received();
  ack_sent_.store(ack, std::memory_order_relaxed);
  rail.out.header = {kind == Kind::end ? written() : next_, ack, static_cast<std::uint32_t>(size), kind};
  rail.out.header_left = sizeof rail.out.header;
  rail.out.at = next_;
  rail.out.end = next_ += size;
  rail.counters.sent += size;
  rail.counters.repeated += std::min(next_, furthest_) - rail.out.at;
  furthest_ = std::max(furthest_, next_);
}

/// Writes what is left of the header, and then `body`. Returns whether all of that has gone.
bool ResumableStream::put(Rail& rail, std::span<const Bytes> body) {
  std::array<Bytes, 1 + most_pieces> all;
  all[0] = bytes_of(rail.out.header).last(rail.out.header_left);
  std::ranges::copy(body, all.begin() + 1);
  std::span<const Bytes> pieces = std::span(all).first(1 + body.size());
  const std::size_t size = total_size(pieces);
  // The kernel is quicker with one piece.
  std::array<std::byte, 8192> joined;
  if (size <= joined.size()) {
    gather(joined.data(), pieces);
    all[0] = Bytes(joined).first(size);
    pieces = pieces.first(1);
  }
  const std::ptrdiff_t result = rail.pipe.write(pieces);
  if (result < 0) {
    confirm();
    stop_writing(rail);
    return false;
  }
  const auto taken = static_cast<std::size_t>(result);
  const std::size_t of_header = std::min(taken, rail.out.header_left);
  rail.out.header_left -= of_header;
  rail.out.at += taken - of_header;
  rail.out.written += taken;
  rail.out.held_back = taken < size || !rail.pipe.flush();
  return taken == size;
}

void ResumableStream::finish_segment(Rail& rail) {
  if (!rail.out.open || !rail.busy()) [[likely]]
    return;
  while (rail.out.header_left > 0 || rail.out.at < rail.out.end) {
    std::array<Bytes, most_pieces> room;
    const std::span<const Bytes> body = log_.gather(rail.out.at, rail.out.end, room);
    lacks_bytes_ = body.empty() && rail.out.at < rail.out.end;
    if (lacks_bytes_ || !put(rail, body)) return;
  }
  rail.out.held_back = !rail.pipe.flush();
}

/// False if the rail is busy.
bool ResumableStream::say(Rail& rail, Kind kind) {
  if (!rail.out.open || rail.busy()) return false;
  begin_segment(rail, 0, kind);
  put(rail, {});
  return true;
}

void ResumableStream::acknowledge(bool any) {
  if (!ack_is_due() && !(any && received() > ack_sent_.load(std::memory_order_relaxed))) return;
  const bool wanted = ack_wanted_.exchange(false);
  bool said = false;
  for (Rail* rail : rails_) said |= say(*rail, Kind::data);
  if (wanted && !said) ack_wanted_ = true;
}

[[gnu::noinline]] std::uint64_t ResumableStream::confirm() {
  collect_acks();
  std::size_t queued = 0;
  bool known = open_rails_ > 0;
  for (const Rail* rail : rails_) {
    if (!rail->out.open) continue;
    const std::optional<std::size_t> its = rail->pipe.unacknowledged();
    known = known && its;
    queued += its.value_or(0) + (rail->out.end - rail->out.at);
  }
  // A lone rail has been given every byte since the last loss.
  if (known && (open_rails_ == 1 || queued == 0))
    confirmed_ = std::max(confirmed_, next_ - std::min(next_, queued));
  if (!known && acknowledged() < next_ && ack_requested_at_ < next_) {
    // This is set first, as a write that fails comes back here.
    const std::uint64_t before = std::exchange(ack_requested_at_, next_);
    bool said = false;
    for (Rail* rail : rails_) said |= say(*rail, Kind::ack_request);
    if (!said) ack_requested_at_ = before;
  }
  confirmed_ = std::max(confirmed_, acknowledged());
  ever_confirmed_ = std::max(ever_confirmed_, confirmed_);
  return confirmed_;
}

bool ResumableStream::has_released(std::uint64_t position) {
  collect_acks();
  return log_.first_borrowed() >= std::min(position, written());
}

void ResumableStream::release(std::uint64_t position, std::size_t most, ReplayLog::Copy careful) {
  collect_acks();
  const std::uint64_t first = log_.first_borrowed();
  if (first >= position) return;
  const std::uint64_t end = first + std::min(position - first, most);
  if (!log_.copy_borrowed(first, end, careful)) log_.drop_borrowed(end);
}

void ResumableStream::trim() {
  collect_acks();
  log_.trim();
}

}  // namespace sennit::detail::resume
