#include "link/tcp/tcp_path.hpp"

#include "link/tcp/poller.hpp"

namespace sennit::detail::tcp {

static_assert(max_write_pieces <= resume::ResumableStream::most_pieces);

TcpPath::TcpPath(Owner& owner, Client& client, Poller& poller, const Contact& peer,
                 const Rails::Origin& origin)
    : Path(owner, tuning),
      client_(client),
      poller_(poller),
      stream_(poller.around.clock, poller.around.chunks),
      rails_(poller.around, stream_, peer, origin) {}

/// It is rounded down, because the kernel also charges the socket for its own bookkeeping.
std::size_t TcpPath::room() const { return stream_.room() / tuning.least_slice * tuning.least_slice; }

/// A failed write ends nothing. The reading does, once it has had all that the peer sent.
std::size_t TcpPath::write(std::span<const Bytes> pieces) {
  return note_write(stream_.write(pieces), pieces);
}

// After a system call, each return is mispredicted.
[[gnu::flatten]] std::size_t TcpPath::write_and_keep(std::span<const Bytes> pieces, Chunk& first, bool lent) {
  return note_write(stream_.write(pieces, &first, lent), pieces);
}

std::size_t TcpPath::note_write(bool taken, std::span<const Bytes> pieces) {
  refused_ = !taken;
  if (wants_room()) owner_.schedule();
  if (!taken) return 0;
  clogged_since_ = never;
  if (rails_.wants_tick(stream_.written())) owner_.request_report();
  return total_size(pieces);
}

void TcpPath::seek_confirmation() {
  const std::uint64_t confirmed = stream_.confirm();
  confirmed_ = rails_.misdirected() ? 0 : rails_.fate() ? confirmed : stream_.ever_confirmed();
}

/// The service thread tries a clogged socket less and less often, since its peer may be stopped.
Time TcpPath::advance() {
  stream_.acknowledge();
  if (!wants_room()) return clogged_since_ = never;
  const Time now = SystemClock().now();
  clogged_since_ = std::min(clogged_since_, now);
  // The peer's first ack may show that it has them after all.
  if (stream_.lacks_bytes() && now > clogged_since_ + 1s && health_)
    fail(Errc::no_resources, "a connection has broken, and there was no copy of what it had lost");
  return now + std::clamp<Duration>((now - clogged_since_) / 2, net::retry_delay, 64ms);
}

void TcpPath::report(Sink& /*sink*/, Peer /*peer*/) {
  if (!std::exchange(polled_, true)) poller_.add(*this);
}

void TcpPath::stop_reading() {
  if (std::exchange(polled_, false)) poller_.remove(*this);
}

void TcpPath::watch_for_room() {
  if (polled_) poller_.watch(*this, true);
}

void TcpPath::on_ready(std::uint32_t /*events*/) { poller_.note_ready(*this); }

Time TcpPath::tick(Time now) noexcept {
  const Time due = rails_.tick(now);
  const bool added = rails_.take_addition();
  if (added && polled_) poller_.note_ready(*this);
  if (added) clogged_since_ = never;
  if (added || clogged()) owner_.schedule();
  return due;
}

TcpPath::Reading TcpPath::read(resume::ResumableStream::Reader& reader, MutableBytes scratch) noexcept try {
  if (!rails_.hear_answer()) [[unlikely]]
    return {.worked = rails_.answer_failed(), .wants_tick = rails_.answer_failed()};
  being_read_ = true;
  const resume::ResumableStream::Reading reading = stream_.read(reader, scratch);
  being_read_ = false;
  if (polled_ && reading.worked) poller_.note_read(*this, reading.unfinished || stream_.ack_is_due());
  return {reading.worked, reading.unfinished,
          reading.rail_ended || (reading.worked && rails_.wants_tick(stream_.received())),
          reading.corrupt ? Errc::protocol_error : Errc::ok};
} catch (const std::bad_alloc&) {
  being_read_ = false;
  return {.worked = true, .fate = Errc::no_resources};
}

}  // namespace sennit::detail::tcp
