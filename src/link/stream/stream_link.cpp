// The stream link at work: polling, sleeping, and noticing that a peer has gone.

#include "link/stream/stream_link.hpp"

namespace sennit::detail::stream {

bool StreamLink::poll() {
  set_.end_burst();
  const bool due = set_.has_nics() ? set_.service.may_poll() : set_.busy() || set_.acceptor.has_pending();
  const bool worked = due && poll_streams();
  // Without the lock, so that the service thread goes on writing during a long read or a user's handler.
  if (!set_.tcp.poll(*sink_)) return worked;
  flush();
  return true;
}

bool StreamLink::poll_streams() {
  const std::lock_guard lock(set_.service);
  bool worked = set_.has_callers_to_accept();
  if (worked) set_.accept();
  greet_callers();
  worked |= report();
  worked |= set_.poll(sink_);
  worked |= report();
  set_.update_busy();
  return worked;
}

bool StreamLink::report() {
  if (!set_.has_news()) return false;
  // A farewell comes on a connection of its own, and must be heard before the end that it explains.
  const auto ended_on_tcp = [](const Stream* each) { return each->ended() && each->tcp_path() != nullptr; };
  try {
    if (std::ranges::any_of(set_.news(), ended_on_tcp)) accept_pending();
  } catch (const std::bad_alloc&) {
    // Those who are waiting still are.
  }
  // This pass lets an answer to one stream's frames find another that the same peer has dialled, and puts the
  // end of an RDMA operation before a goodbye that followed it.
  for (std::size_t i = 0; i < set_.news().size(); ++i) {  // NOLINT(modernize-loop-convert): it can grow.
    if (Stream& stream = *set_.news()[i]; introduce(stream)) stream.report_path(*sink_);
  }
  while (Stream* stream = set_.take_news()) {
    if (introduce(*stream)) {
      stream->report(*sink_);
    } else {
      stream->end(Errc::peer_unreachable);  // The engine has given that peer up before.
      set_.remove(*stream);
    }
  }
  return true;
}

void StreamLink::flush() {
  if (!set_.busy()) return;
  const std::lock_guard lock(set_.service);
  for (Stream* stream : set_.scheduled()) stream->writer().flush();
}

void StreamLink::disconnect(Peer peer, Errc fate) {
  inquiries_.remove(peer);
  if (!streams_.contains(peer)) return;
  const std::lock_guard lock(set_.service);
  if (fate == Errc::timed_out) say_farewell(peer);
  for (const auto& [same, stream] : streams_of(peer)) set_.remove(*stream);
  streams_.erase(peer);
}

bool StreamLink::backlogged() const {
  const std::lock_guard lock(set_.service);
  return !set_.callers.empty() || set_.acceptor.backlogged();
}

bool StreamLink::receiving_from(Peer peer) const {
  const std::lock_guard lock(set_.service);
  return find_stream(peer, [](Stream& stream) { return stream.may_bring_news(); }) != nullptr;
}

Time StreamLink::tick(Time now) {
  Time next = std::min(set_.tcp.tick(now), inquiries_.tick(now, *sink_));
  const std::lock_guard lock(set_.service);
  if (!set_.has_nics()) next = std::min(next, set_.acceptor.tick(now));
  for (Stream* stream : set_.timed()) {
    if (stream->clogged()) set_.schedule(*stream);
  }
  if (const Time due = set_.tick(now); !set_.service.running()) next = std::min(next, due);
  greet_callers();
  if (!set_.callers.empty()) next = std::min(next, now + net::retry_delay);
  return std::min(next, look_for_silence(now));
}

/// Gives up the peers whose hosts have stopped answering. Keepalive finds that only on an idle connection.
Time StreamLink::look_for_silence(Time now) {
  if (streams_.empty()) return never;
  if (now < next_silence_check_) return next_silence_check_;
  const Duration timeout = set_.host.settings.unreachable_timeout;
  const Duration interval = std::max<Duration>(timeout / 16, 250ms);
  for (const auto& [peer, stream] : streams_) {
    stream->writer().trim();
    if (stream->socket() == nullptr || !stream->socket()->unanswered(timeout - 2 * interval)) continue;
    for (const auto& [same, each] : streams_of(peer)) each->end(Errc::peer_unreachable);
  }
  return next_silence_check_ = after(now, interval);
}

bool StreamLink::arm() {
  const std::lock_guard lock(set_.service);
  set_.advance_scheduled();
  for (const Stream* stream : set_.timed()) {
    if (stream->clogged()) stream->tcp_path()->watch_for_room();
  }
  if (set_.has_news() || set_.has_callers_to_accept() || !set_.tcp.arm()) return false;
  if (set_.has_nics()) set_.service.set_endpoint_asleep(true);
  return true;
}

void StreamLink::disarm() {
  if (set_.has_nics()) set_.service.set_endpoint_asleep(false);
}

}  // namespace sennit::detail::stream
