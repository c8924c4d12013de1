// A stream at work: taking in bytes, and noticing that its path or its peer has gone.

#include <fmt/format.h>

#include "link/stream/hub.hpp"

namespace sennit::detail::nic {
namespace {

constexpr std::size_t most_backlog = 512 << 10;
constexpr Duration review_interval = 250ms;
// How long a probe may go unanswered by a peer that is awake, if there is another transport to try.
constexpr Duration probe_patience = 1s;
// A NIC may acknowledge a packet just before it reports it.
constexpr Duration afterglow = 2ms;

struct Last {
  std::uint64_t received;
  std::uint32_t unreachable;  ///< Not 0 if the sender is giving up, and not going.
  std::uint32_t closed;       ///< Not 0 if its close has timed out.
};

}  // namespace

std::string_view Stream::name() const { return transport_kinds[transport_].name; }

Connection& Stream::use_outlet() {
  name_told_ = name();
  return outlet_;
}

void Stream::schedule() { hub_.schedule(*this); }

void Stream::raise() { hub_.raise(*this); }

bool Stream::full() const { return backlog_.size() >= most_backlog; }

void Stream::say(Note::Kind kind, Bytes body) {
  if (line_) line_->send(kind, transport_, body);
}

void Stream::on_bytes(Bytes bytes) try {
  if (!dialled_ && probe_left_ > 0) [[unlikely]] {
    const std::size_t dropped = std::min(probe_left_, bytes.size());
    probe_left_ -= dropped;
    bytes = bytes.subspan(dropped);
  }
  if (bytes.empty() || ended()) return;
  if (Sink* sink = hub_.sink();
      sink != nullptr && !hub_.any_raised() && backlog_.empty() && peer != any_peer) {
    deliver(*sink, bytes);
  } else {
    backlog_.insert(backlog_.end(), bytes.begin(), bytes.end());
    raise();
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

void Stream::report_path(Sink& sink) {
  if (path_ != nullptr) path_->report(sink, peer);
}

void Stream::report(Sink& sink) {
  if (!name_told_.empty() && name_told_ != name()) sink.on_moved(peer, name_told_ = name());
  if (!backlog_.empty()) {
    deliver(sink, std::exchange(backlog_, {}));
    schedule();
  }
  report_path(sink);
  if (std::exchange(writable_, false)) sink.on_writable(peer);
  if (ended() && !std::exchange(end_reported_, true)) sink.on_gone(peer, fate_);
}

void Stream::on_control(const Note& note, Bytes body) {
  using enum Note::Kind;
  if (ended()) return;
  if (note.kind == ping) return say(pong);
  if (note.kind == pong) return on_pong();
  if (note.kind == path && path_ != nullptr) return path_->on_control(body);
  if (Last words{}; note.kind == last && take(body, words)) {
    outlet_.vouch(words.received);
    if (words.closed != 0) fate_ = Errc::peer_closed;
    if (words.unreachable != 0) fate_ = Errc::peer_unreachable;
    return;
  }
  if (state_ == State::answering) {
    if (note.kind == offer) return on_offer(note.transport, body);
    if (note.kind == settle && path_ != nullptr) return this->settle();
  } else if (state_ == State::offering) {
    if (note.kind == accept) return on_accept(body);
    if (note.kind == decline) {
      const std::string_view reason(reinterpret_cast<const char*>(body.data()), body.size());
      return give_up_carrier(fmt::format("the peer says {:?}", reason));
    }
  }
  end(Errc::protocol_error);
}

Time Stream::advance() noexcept {
  Time next = never;
  try {
    next = step();
  } catch (const std::bad_alloc&) {
    end(Errc::no_resources);
  }
  if (!ended())
    return line_ && line_->needs_retry() ? std::min(next, SystemClock().now() + tcp::retry_delay) : next;
  hang_up();
  return never;
}

Time Stream::step() {
  if (state_ == State::dialling) [[unlikely]]
    return advance_dial();
  if (const Errc fate = state_ < State::ending ? line_->serve() : Errc::ok; fate != Errc::ok) [[unlikely]] {
    if (fate_ == Errc::ok) fate_ = fate;
    state_ = State::ending;
    outlet_.shut();
    ends_at_ = SystemClock().now() + afterglow;
  }
  if (state_ == State::ending) [[unlikely]] {
    if (SystemClock().now() < ends_at_) return ends_at_;
    hub_.drain();
    end(fate_);
  }
  if (state_ == State::proving) [[unlikely]]
    prove();
  if (ended() || path_ == nullptr) return never;
  if (outlet_.push()) {
    writable_ = true;
    raise();
  }
  const Time next = path_->advance();
  return std::min(next, review());
}

/// Silence on a path counts only while the peer answers on its lifeline: one that is stopped does not.
Time Stream::review() {
  const bool faulty = !path_->health();
  if (faulty && !std::exchange(pinged_, true)) say(Note::Kind::ping);
  const bool waiting = state_ != State::answering && (faulty || path_->waiting());
  if (!waiting && next_review_ == never) return never;
  const Time now = SystemClock().now();
  if (now < next_review_) return next_review_ = std::min(next_review_, now + review_interval);
  next_review_ = waiting ? now + review_interval : never;
  if (std::exchange(progress_seen_, path_->progress()) != path_->progress() || !waiting) {
    stalled_ = {};
    if (!waiting) outlet_.trim();
  } else if (line_->socket().unanswered(hub_.host.settings.unreachable_timeout - 2 * review_interval)) {
    end(Errc::peer_unreachable);
  } else {
    path_->seek_confirmation();
    if (!std::exchange(pinged_, true)) say(Note::Kind::ping);
    return std::min(next_review_, path_->advance());
  }
  return next_review_;
}

void Stream::on_pong() {
  if (!std::exchange(pinged_, false) || path_ == nullptr) return;
  if (progress_seen_ == path_->progress()) stalled_ += review_interval;
  const bool choosing = state_ == State::proving;
  const Status& health = path_->health();
  if (health &&
      stalled_ < (choosing && untried_ != 0 ? probe_patience : hub_.host.settings.unreachable_timeout))
    return;
  const std::string why(health ? "nothing sent that way is acknowledged, though its host answers over TCP"
                               : health.message());
  if (choosing) return give_up_carrier(why);
  if (state_ != State::open) return;
  hub_.host.log.warn("{} no longer reaches {}: {}", name(), contact_.location(), why);
  end(health ? Errc::peer_unreachable : health.code());
}

void Stream::end(Errc how) {
  if (std::exchange(state_, State::ended) == State::ended) return;
  fate_ = how;
  outlet_.shut();
  schedule();
  raise();
}

void Stream::hang_up() noexcept {
  try {
    say(Note::Kind::last, bytes_of(Last{received_, fate_ != Errc::ok ? 1U : 0U, leaving_ ? 1U : 0U}));
  } catch (const std::bad_alloc&) {
    // The peer goes by the acks that it has had.
  }
  line_.reset();
  dial_.reset();
}

}  // namespace sennit::detail::nic
