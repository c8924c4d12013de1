#include "link/tcp/tcp_path.hpp"

#include <sys/epoll.h>

#include "link/tcp/poller.hpp"

namespace sennit::detail::tcp {

/// It is rounded down, because the kernel also charges the socket for its own bookkeeping.
std::size_t TcpPath::room() const { return socket_->room() / tuning.least_slice * tuning.least_slice; }

/// A failed write does not end the stream. The reading does, once it has had all that the peer sent.
std::size_t TcpPath::write(std::span<const Bytes> pieces) {
  std::array<iovec, max_write_pieces> vector;
  std::ranges::transform(pieces, vector.begin(), net::to_iovec);
  const ssize_t result = socket_->write({vector.data(), pieces.size()});
  if (result < 0) health_ = net::fate_of(socket_->error());
  const auto taken = static_cast<std::size_t>(std::max<ssize_t>(result, 0));
  written_ += taken;
  clogged_ = taken < total_size(pieces);
  if (taken > 0) clogged_since_ = never;
  return taken;
}

void TcpPath::seek_confirmation(bool finished) {
  if (misdirected_ || !waiting()) return;
  if (const std::optional<std::size_t> queued = socket_->unacknowledged()) {
    confirmed_ = written_ - std::min(written_, *queued);
  } else if (finished && socket_->finish()) {
    confirmed_ = written_;
  }
}

bool TcpPath::awaits_last_ack() {
  seek_confirmation(true);
  return !misdirected_ && waiting() && !socket_->unacknowledged() && socket_->error() == 0;
}

/// The service thread tries a clogged socket less and less often, since its peer may be stopped.
Time TcpPath::advance() {
  if ((socket_->write_hello() && !clogged_) || socket_->error() != 0) return never;
  const Time now = SystemClock().now();
  clogged_since_ = std::min(clogged_since_, now);
  return now + std::clamp<Duration>((now - clogged_since_) / 2, net::retry_delay, 64ms);
}

void TcpPath::report(Sink& /*sink*/, Peer peer) {
  if (std::exchange(peer_, peer) != any_peer) return;
  reading_ = true;
  poller_.add(*this);
}

void TcpPath::stop_reading() {
  if (std::exchange(reading_, false)) poller_.remove(*this);
}

void TcpPath::watch_for_room() {
  // A socket that the kernel lacks the memory to write to counts as writable, and would keep a sleeper awake.
  if (reading_ && !socket_->starved()) poller_.watch(*this, EPOLLIN | EPOLLOUT);
}

void TcpPath::on_ready(std::uint32_t /*events*/) { poller_.note_ready(*this); }

bool TcpPath::read(Sink& sink) {
  constexpr int most_reads = 8;  // Then the other peers have their turn.
  Errc fate = Errc::ok;
  try {
    if (dialled_) [[unlikely]]
      fate = check_answer();
    for (int reads = 0; reads < most_reads && !dialled_ && fate == Errc::ok; ++reads) {
      const ReadBuffers into = reader_.next_buffers(sink, poller_.scratch());
      const std::array pieces{net::to_iovec(into.direct), net::to_iovec(into.ahead)};
      const ssize_t result = socket_->read(std::span(pieces).subspan(into.direct.empty() ? 1 : 0));
      if (result == 0) return reads > 0;
      if (result < 0) {
        fate = net::fate_of(socket_->error());
        break;
      }
      const auto size = static_cast<std::size_t>(result);
      if (!reader_.on_read(sink, into, size)) fate = Errc::protocol_error;
      poller_.note_read(*this);
      if (size < into.direct.size() + into.ahead.size()) break;
    }
  } catch (const std::bad_alloc&) {
    fate = Errc::no_resources;
  }
  if (fate != Errc::ok) [[unlikely]] {
    stop_reading();
    reader_.on_end(fate);
  }
  return !dialled_ || fate != Errc::ok;
}

/// Clears `dialled_` once the right peer has answered. Returns the peer's fate if that will never be.
Errc TcpPath::check_answer() {
  const net::HelloReader::State state = answer_.read(*socket_);
  if (state == net::HelloReader::State::incomplete) return Errc::ok;
  Errc fate = net::fate_of(socket_->error());
  if (state == net::HelloReader::State::whole) {
    const Host& host = poller_.host();
    const Status checked = answer_.hello().explain(host.self.check_answer(answer_.hello(), *dialled_));
    if (checked) dialled_.reset();
    if (checked) return Errc::ok;
    net::log_failed_dial(host.log, peer_, checked);
    fate = checked.code();
  }
  misdirected_ = true;
  confirmed_ = 0;
  return fate;
}

}  // namespace sennit::detail::tcp
