// How a stream leaves a NIC's path that has stopped carrying. Each end stops the path and says how many bytes
// it has had. Each then takes back what the other lacks, and the two agree on a path as they did at first.

#include "link/stream/stream_set.hpp"

namespace sennit::detail::stream {
namespace {

constexpr Duration watch_interval = 250ms;
// How long a probe, or a path that has been at work, may get nothing through to a peer that is awake.
constexpr Duration probe_patience = 1s;
constexpr Duration path_patience = 3s;

}  // namespace

/// Pings the peer while a NIC's path is silent. That silence counts only while the peer answers on the
/// control channel, which one that is stopped does not.
Time Stream::watch_path() {
  const bool faulty = !path_->health();
  if (faulty && state_ == State::open) {
    leave_path(path_->health().message());
    return SystemClock().now();
  }
  if (faulty && state_ == State::probing && !std::exchange(pinged_, true)) say(ControlHeader::Kind::ping);
  const bool waiting = (state_ == State::probing || state_ == State::open) && (faulty || path_->waiting());
  if (!waiting && next_watch_ == never) return never;
  const Time now = SystemClock().now();
  if (now < next_watch_) return next_watch_ = std::min(next_watch_, now + watch_interval);
  next_watch_ = waiting ? now + watch_interval : never;
  if (std::exchange(progress_seen_, path_->progress()) != path_->progress() || !waiting) {
    stalled_ = {};
    return next_watch_;
  }
  path_->seek_confirmation();
  if (!std::exchange(pinged_, true)) say(ControlHeader::Kind::ping);
  return std::min(next_watch_, path_->advance());
}

void Stream::on_pong() {
  if (!std::exchange(pinged_, false) || path_ == nullptr) return;
  if (progress_seen_ == path_->progress()) stalled_ += watch_interval;
  const bool probing = state_ == State::probing;
  const Status& health = path_->health();
  if (health &&
      stalled_ < (probing ? probe_patience : std::min(path_patience, set_.host.settings.unreachable_timeout)))
    return;
  const std::string why(health ? "nothing sent that way is acknowledged, though its host answers over TCP"
                               : health.message());
  if (state_ == State::open) leave_path(why);
  if (!probing) return;
  search_.note_failed_probe();
  search_.add_outage(stalled_);
  give_up_attempt(why);
}

void Stream::leave_path(std::string_view why) {
  if (path_->health() == Errc::protocol_error) {
    set_.host.log.warn("{} no longer reaches {}: {}", name(), contact_.location(), why);
    return end(Errc::protocol_error);
  }
  set_.host.log.info("leaving the {} path to {}: {}", name(), contact_.location(), why);
  state_ = State::leaving;
  writer_.detach();
  path_->stop();
}

void Stream::on_left(const LeftMessage& theirs) {
  peer_left_ = theirs;
  if (state_ == State::open) leave_path("the peer has left it");
  advance_leaving();
}

void Stream::advance_leaving() {
  if (state_ != State::leaving || !path_->stopped()) return;
  if (!std::exchange(said_left_, true))
    say(ControlHeader::Kind::left, bytes_of(LeftMessage{received_, stalled_.count()}));
  if (!peer_left_) return;
  const LeftMessage theirs = *std::exchange(peer_left_, std::nullopt);
  said_left_ = false;
  if (!writer_.rewind(path_->take_unconfirmed(), theirs.received)) {
    set_.host.log.warn("the NIC of {} has lost a packet that it acknowledged", contact_.location());
    return end(Errc::peer_unreachable);
  }
  left_paths_.push_back(std::move(nic_path_));
  request_report();
  drop_path();
  state_ = State::answering;
  if (!dialled_) return;
  const std::uint64_t traffic = received_ + theirs.received;
  search_.begin_again(transport_, std::exchange(traffic_when_left_, traffic) != traffic);
  search_.add_outage(
      std::clamp<Duration>(std::max(stalled_, Duration(theirs.stalled)), watch_interval, path_patience));
  propose_next();
}

}  // namespace sennit::detail::stream
