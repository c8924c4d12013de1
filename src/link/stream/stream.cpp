// A stream at work: taking in bytes, and noticing that its path or its peer has gone.

#include "link/stream/stream.hpp"

#include "link/stream/stream_set.hpp"

namespace sennit::detail::stream {
namespace {

constexpr std::size_t most_backlog = 512 << 10;
// A NIC may acknowledge a packet just before it reports it, so the last packets get this long to show.
constexpr Duration completion_lag = 2ms;

struct LastMessage {
  std::uint64_t received;
  std::uint32_t unreachable;  ///< Not 0 if the sender is giving the peer up, and not itself going.
  std::uint32_t leaving;      ///< Not 0 if its close has timed out.
};

class FramesToSink final : public resume::ResumableStream::Reader {
 public:
  FramesToSink(FrameReader& frames, Sink& sink, Peer peer) : frames_(frames), sink_(sink), peer_(peer) {}

  ReadBuffers plan(MutableBytes scratch) override { return frames_.plan(sink_, peer_, scratch); }
  void on_direct(std::size_t size) override { frames_.note_direct(sink_, peer_, size); }
  bool on_bytes(Bytes bytes) override { return frames_.feed(sink_, peer_, bytes); }

 private:
  FrameReader& frames_;
  Sink& sink_;
  Peer peer_;
};

}  // namespace

std::string_view Stream::name() const { return transport_kinds[transport_].name; }

Connection& Stream::use_writer(const Contact& route) {
  contact_ = route;
  name_told_ = name();
  writer_.set_traits(transport_ == tcp_transport);
  return writer_;
}

void Stream::schedule() { set_.schedule(*this); }

void Stream::request_report() { set_.note_news(*this); }

bool Stream::full() const { return backlog_.size() >= most_backlog; }

void Stream::say(ControlHeader::Kind kind, Bytes body) {
  if (control_) control_->send(kind, transport_, body);
  set_.service.note_work();
}

void Stream::on_bytes(Bytes bytes) try {
  if (!dialled_ && probe_left_ > 0) [[unlikely]] {
    const std::size_t dropped = std::min(probe_left_, bytes.size());
    probe_left_ -= dropped;
    bytes = bytes.subspan(dropped);
  }
  if (bytes.empty() || ended()) return;
  if (Sink* sink = set_.sink(); sink != nullptr && !set_.has_news() && backlog_.empty() && peer != any_peer) {
    deliver(*sink, bytes);
  } else {
    backlog_.insert(backlog_.end(), bytes.begin(), bytes.end());
    request_report();
  }
  received_ += bytes.size();
} catch (const std::bad_alloc&) {
  end(Errc::no_resources);
}

void Stream::deliver(Sink& sink, Bytes bytes) try {
  if (fate_ == Errc::protocol_error || frames_.feed(sink, peer, bytes)) return;
  end(fate_ = Errc::protocol_error);
} catch (const std::bad_alloc&) {
  end(Errc::no_resources);
}

bool Stream::read_into(Sink& sink) {
  // An ack has waited for this poll, as an answer might have carried it.
  if (tcp_->stream().ack_is_due()) [[unlikely]] {
    const std::lock_guard lock(set_.service);
    tcp_->stream().acknowledge();
    if (tcp_->clogged()) schedule();
  }
  FramesToSink reader(frames_, sink, peer);
  const tcp::TcpPath::Reading reading = tcp_->read(reader, set_.tcp.scratch());
  if (!reading.worked) return false;
  last_used = set_.burst();
  if (reading.fate == Errc::ok && !reading.wants_tick) [[likely]]
    return true;
  const std::lock_guard lock(set_.service);
  if (reading.fate != Errc::ok) {
    tcp_->stop_reading();
    end(reading.fate);
  }
  request_report();
  return true;
}

Time Stream::mend(Time now) noexcept {
  if (tcp_ == nullptr || state_ >= State::ending) return never;
  const Time next = tcp_->tick(now);
  if (control_) {
    control_->look_again();
    schedule();
  }
  const Status& fate = tcp_->rails().fate();
  if (fate) return next;
  if (fate != Errc::peer_died || tcp_->rails().misdirected())
    set_.host.log.say(fate == Errc::peer_died ? LogLevel::info : LogLevel::warn, "cannot reach {}: {}",
                      contact_.location(), fate.message());
  control_ ? start_ending(fate.code()) : end(fate.code());
  return never;
}

bool Stream::may_park(Time now) {
  return state_ == State::open && !tcp_->being_read() && writer_.drained() &&
         (nic_path_ == nullptr || (!pinged_ && !nic_path_->waiting())) && tcp_->rails().idle(now);
}

void Stream::report_path(Sink& sink) {
  for (const auto& left : left_paths_) left->report(sink, peer);
  left_paths_.clear();
  if (path_ != nullptr && (path_ != tcp() || !ended())) path_->report(sink, peer);
}

void Stream::report(Sink& sink) {
  if (!name_told_.empty() && name_told_ != name()) {
    use_writer(contact_);
    sink.on_moved(peer, name());
  }
  if (!backlog_.empty()) {
    deliver(sink, std::exchange(backlog_, {}));
    schedule();
  }
  report_path(sink);
  set_.mend(*this, SystemClock().now());
  if (std::exchange(writable_, false)) sink.on_writable(peer);
}

void Stream::report_end(Sink& sink) {
  end_reported_ = true;
  if (tcp_ != nullptr) tcp_->stop_reading();
  sink.on_gone(peer, peer_leaving_ && fate_ == Errc::peer_died ? Errc::peer_closed : fate_);
}

void Stream::on_control(const ControlHeader& header, Bytes body) {
  using enum ControlHeader::Kind;
  if (ended()) return;
  heard_ = true;
  if (header.kind == ping) return say(pong);
  if (header.kind == pong) return on_pong();
  // The peer may still be answering for a path that both have left.
  if (header.kind == path)
    return nic_path_ != nullptr && state_ >= State::open ? path_->on_control(body) : void();
  if (LeftMessage message{};
      header.kind == left && nic_path_ != nullptr && state_ >= State::open && take(body, message))
    return on_left(message);
  if (LastMessage message{}; header.kind == last && take(body, message)) {
    writer_.note_received(message.received);
    if (message.unreachable != 0) fate_ = Errc::peer_unreachable;
    peer_leaving_ = message.leaving != 0;
  } else if (!on_wireup(header, body)) {
    end(Errc::protocol_error);
  }
}

Time Stream::advance() noexcept {
  Time next = never;
  bool retry = false;
  try {
    next = step();
  } catch (const std::bad_alloc&) {
    // A control message cannot be taken up again where it failed. A dial can, and must be, since the peer may
    // have its hello and would take its end for a death.
    control_ ? end(Errc::no_resources) : void(retry = true);
  }
  if (ended()) {
    if (tcp_path() == nullptr) hang_up();
    return never;
  }
  retry = retry || (control_ && control_->needs_retry());
  return retry ? std::min(next, SystemClock().now() + net::retry_delay) : next;
}

Time Stream::step() {
  if (state_ == State::dialling) [[unlikely]] {
    if (const Time due_next = advance_dial(); state_ == State::dialling) return due_next;
  }
  if (tcp_ != nullptr) tcp_->stream().push();
  if (control_ && state_ < State::ending) serve_control();
  if (state_ == State::ending) [[unlikely]] {
    if (SystemClock().now() < ends_at_) return ends_at_;
    set_.drain();
    end(fate_);
  }
  if (state_ == State::pausing) [[unlikely]] {
    if (SystemClock().now() >= next_search_) propose_next();
    if (state_ == State::pausing) return std::min(next_search_, tcp_->advance());
  }
  if (state_ == State::probing) [[unlikely]]
    probe();
  if (state_ == State::switching && control_->released()) [[unlikely]]
    open_tcp();
  if (ended()) return never;
  if (writer_.push()) {
    writable_ = true;
    request_report();
  }
  Time next = tcp_->advance();
  if (!tcp_->health()) end(tcp_->health().code());
  if (nic_path_ == nullptr) return next;
  next = std::min(next, nic_path_->advance());
  if (state_ != State::leaving) [[likely]]
    return std::min(next, watch_path());
  advance_leaving();
  return state_ == State::leaving ? next : SystemClock().now();
}

void Stream::serve_control() {
  const tcp::TcpPath::Reading reading = control_->serve();
  if (reading.fate != Errc::ok) start_ending(reading.fate);
  if (reading.wants_tick) request_report();
}

void Stream::start_ending(Errc how) {
  if (ended()) return;
  if (fate_ == Errc::ok) fate_ = how;
  state_ = State::ending;
  writer_.shut();
  ends_at_ = SystemClock().now() + completion_lag;
  tcp_->rails().watch(nullptr, nullptr);
}

void Stream::end(Errc how) {
  if (std::exchange(state_, State::ended) == State::ended) return;
  fate_ = how;
  writer_.shut();
  if (tcp_path() == nullptr) schedule();  // For hang_up().
  request_report();
}

void Stream::hang_up() noexcept {
  try {
    const LastMessage message{received_, fate_ != Errc::ok ? 1U : 0U, leaving_ ? 1U : 0U};
    if (control_) say(ControlHeader::Kind::last, bytes_of(message));
  } catch (const std::bad_alloc&) {
    // The peer goes by the acks that it has had.
  }
  const bool has_farewell = leaving_ && !control_;
  control_.reset();
  dial_.reset();
  if (tcp_ != nullptr && !has_farewell) tcp_->rails().hang_up();
  if (tcp_path() == nullptr) tcp_.reset();
}

}  // namespace sennit::detail::stream
