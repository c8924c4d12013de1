// The TCP link at work: reading streams, flushing outlets, sleeping, and noticing that a peer has gone.

#include "link/tcp/tcp_link.hpp"

#include <sys/epoll.h>

#include <algorithm>

namespace sennit::detail::tcp {

void TcpLink::Stream::on_ready(std::uint32_t /*events*/) {
  if (!std::exchange(ready, true)) link.ready_.push_back(this);
}

bool TcpLink::poll() {
  flusher_.end_burst();
  bool worked = !flusher_.idle() && tend_outlets(true);
  if (entrance_->has_pending()) {
    accept_pending();
    worked = true;
  }
  if (Stream* stream = unwatched_; stream != nullptr && stream != hot_) [[unlikely]] {
    if (!watch_again()) worked |= read(*stream);
  }
  if (hot_ != nullptr && !hot_->ready) worked |= read(*hot_);
  while (!ready_.empty()) {
    Stream& stream = *ready_.back();
    ready_.pop_back();
    stream.ready = false;
    worked |= read(stream);
  }
  if (worked) flush();
  return worked;
}

bool TcpLink::read(Stream& stream) {
  if (stream.state == Stream::State::open) [[likely]]
    return read_frames(stream);
  try {
    if (stream.state == Stream::State::unanswered) check_answer(stream);
  } catch (const std::bad_alloc&) {
    end(stream, Errc::no_resources);
  }
  if (stream.state == Stream::State::open) read_frames(stream);
  return true;
}

bool TcpLink::read_frames(Stream& stream) {
  constexpr int reads_per_turn = 8;
  for (int turn = 0; turn < reads_per_turn; ++turn) {
    const FrameReader::Plan plan = stream.frames.plan(*sink_, stream.peer, scratch_);
    const std::array pieces{to_iovec(plan.direct), to_iovec(plan.ahead)};
    const ssize_t result = stream.socket->read(std::span(pieces).subspan(plan.direct.empty() ? 1 : 0));
    if (result == 0) return turn > 0;
    if (result < 0) {
      end(stream, fate_of(stream.socket->error()));
      break;
    }
    const bool second = hot_ != &stream && std::exchange(hot_, &stream) != nullptr;
    ++reads_;
    const auto size = static_cast<std::size_t>(result);
    try {
      if (!stream.frames.consume(*sink_, stream.peer, plan, size)) end(stream, Errc::protocol_error);
    } catch (const std::bad_alloc&) {
      end(stream, Errc::no_resources);
    }
    if (second) {
      needs_epoll_ = true;
      urgency_ = Urgency::always;
    }
    if (stream.state != Stream::State::open || size < plan.direct.size() + plan.ahead.size()) break;
  }
  return true;
}

void TcpLink::end(Stream& stream, Errc how) {
  retire(stream);
  sink_->on_gone(stream.peer, how == Errc::peer_died && said_farewell(stream.peer) ? Errc::peer_closed : how);
}

void TcpLink::retire(Stream& stream) {
  if (std::exchange(stream.state, Stream::State::ended) == Stream::State::ended) return;
  host_.reactor.forget(stream.socket->fd());
  stream.socket.reset();
  if (stream.ready) std::erase(ready_, &stream);
  std::erase(draining_, &stream);
  if (hot_ == &stream) hot_ = nullptr;
  if (unwatched_ == &stream) unwatched_ = nullptr;
  --streams_;
}

void TcpLink::disconnect(Peer peer, Errc fate) {
  inquiries_.remove(peer);
  const auto found = remotes_.find(peer);
  if (found == remotes_.end()) return;
  if (fate == Errc::timed_out) say_farewell(found->second);
  for (Stream& stream : found->second.streams) retire(stream);
  const std::lock_guard lock(flusher_.mutex());
  flusher_.visit([peer](const Outlet& outlet) { return outlet.peer() == peer; });
  remotes_.erase(found);
}

bool TcpLink::receiving_from(Peer peer) const {
  const auto found = remotes_.find(peer);
  if (found == remotes_.end()) return false;
  const Remote& remote = found->second;
  if (std::ranges::any_of(remote.streams,
                          [](const Stream& stream) { return stream.state != Stream::State::ended; }))
    return true;
  // A peer may read the goodbye and hang up before its host has acknowledged the end of the stream.
  const std::lock_guard lock(flusher_.mutex());
  return remote.outlet != nullptr && remote.outlet->awaits_last_ack();
}

void TcpLink::flush() {
  if (!flusher_.idle()) tend_outlets(false);
}

bool TcpLink::tend_outlets(bool receipts_too) {
  bool worked = false;
  const std::lock_guard lock(flusher_.mutex());
  flusher_.visit([&](Outlet& outlet) {
    worked |= advance(outlet, receipts_too);
    return outlet.settled() && !outlet.dial;
  });
  return worked;
}

/// Returns whether a blocked writer can go on.
bool TcpLink::advance(Outlet& outlet, bool receipts_too) {
  if (!outlet.clogged() && (receipts_too || outlet.urgent())) outlet.write_staged();
  if (!outlet.unblock()) return false;
  sink_->on_writable(outlet.peer());
  return true;
}

Time TcpLink::tick(Time now) {
  if (now >= next_cooling_) {
    next_cooling_ = now + 2ms;
    constexpr std::size_t busy = 32;
    if (reads_ == 0) hot_ = nullptr;
    if (reads_ >= busy && hot_ != nullptr && unwatched_ == nullptr && !needs_epoll_)
      host_.reactor.forget((unwatched_ = hot_)->socket->fd());
    reads_ = 0;
    const Urgency resting = streams_ > 0 ? Urgency::often : Urgency::rarely;
    urgency_ = std::exchange(needs_epoll_, false) ? Urgency::always : resting;
  }
  return std::min({entrance_->tick(now), inquiries_.tick(now, *sink_), push_outlets(now),
                   look_for_silence(now), retry(now)});
}

void TcpLink::watch(Stream& stream) {
  if (!host_.reactor.watch(stream.socket->fd(), EPOLLIN, stream)) retrying_ = stream.needs_retry = true;
}

/// Repeats what a shortage has put off, and reads the streams that epoll is not watching meanwhile.
Time TcpLink::retry(Time now) {
  if (callers_.empty() && !retrying_) return never;
  if (!callers_.empty()) accept_pending();
  retrying_ = false;
  for (auto& [peer, remote] : remotes_) {
    for (Stream& stream : remote.streams) {
      if (!std::exchange(stream.needs_retry, false) || stream.state == Stream::State::ended) continue;
      watch(stream);
      if (const std::lock_guard lock(flusher_.mutex()); !stream.socket->write_hello())
        retrying_ = stream.needs_retry = true;
      read(stream);
    }
  }
  // What was read may have made work that nothing else will wake the endpoint for.
  return now + retry_delay;
}

Time TcpLink::push_outlets(Time now) {
  starved_ = false;
  if (flusher_.idle()) return never;
  Time next = never;
  const std::lock_guard lock(flusher_.mutex());
  flusher_.visit([&](Outlet& outlet) {
    if (outlet.clogged() || outlet.dial) outlet.push(now);
    if (outlet.dial) finish_dial(outlet);
    if (outlet.dial) next = std::min(next, outlet.dial->due());
    starved_ |= outlet.starved();
    return false;
  });
  return starved_ ? std::min(next, now + retry_delay) : next;
}

Time TcpLink::look_for_silence(Time now) {
  if (streams_ == 0) return never;
  if (now < next_silence_check_) return next_silence_check_;
  const Duration interval = std::max<Duration>(host_.settings.unreachable_timeout / 16, 250ms);
  const Duration silence = host_.settings.unreachable_timeout - 2 * interval;
  const std::lock_guard lock(flusher_.mutex());
  for (auto& [peer, remote] : remotes_) {
    Outlet* outlet = remote.outlet.get();
    if (outlet != nullptr) outlet->trim();
    if (outlet == nullptr || !outlet->in_flight() || !outlet->socket()->unanswered(silence)) continue;
    for (Stream& stream : remote.streams) end(stream, Errc::peer_unreachable);
  }
  return next_silence_check_ = after(now, interval);
}

bool TcpLink::watch_again() {
  if (unwatched_ != nullptr && host_.reactor.watch(unwatched_->socket->fd(), EPOLLIN, *unwatched_))
    unwatched_ = nullptr;
  return unwatched_ == nullptr;
}

bool TcpLink::arm() {
  reads_ = std::min<std::size_t>(reads_, 1);  // A caller that sleeps needs epoll, however busy it is.
  if (!watch_again() || !ready_.empty() || entrance_->has_pending()) return false;
  bool awake = false;
  // Under one lock, or the thread could unclog an outlet between the two looks at it.
  const std::lock_guard lock(flusher_.mutex());
  flusher_.visit([&](Outlet& outlet) {
    awake |= advance(outlet, true);
    // A starved socket is writable all the time, so it is a tick that must end the sleep.
    awake |= outlet.starved() && !starved_;
    if (!outlet.clogged() || outlet.starved()) return false;
    for (Stream& stream : remotes_.at(outlet.peer()).streams) {
      if (stream.socket != outlet.socket()) continue;
      if (host_.reactor.watch(stream.socket->fd(), EPOLLIN | EPOLLOUT, stream)) {
        draining_.push_back(&stream);
      } else {
        awake |= !stream.needs_retry;
      }
    }
    return false;
  });
  return !awake;
}

void TcpLink::disarm() {
  for (Stream* stream : draining_) watch(*stream);
  draining_.clear();
}

}  // namespace sennit::detail::tcp
