// The stream link at work: polling, sleeping, and noticing that a peer has gone.

#include "link/stream/stream_link.hpp"

namespace sennit::detail::stream {

bool StreamLink::poll() {
  set_.end_burst();
  const bool due = set_.has_nics() ? set_.service.may_poll() : set_.busy() || set_.acceptor.has_pending();
  const bool worked = due && poll_streams();
  // Without the lock, so that the service thread goes on writing during a long read or a user's handler.
  const bool read = set_.tcp.poll(*sink_);
  if (read) flush();
  return (!set_.lenders().empty() && hasten_releases()) || read || worked;
}

bool StreamLink::hasten_releases() {
  const std::lock_guard lock(set_.service);
  return std::erase_if(set_.lenders(), [&](Stream* stream) {
           stream->lending = !stream->writer().hasten_release();
           if (!stream->lending) sink_->on_writable(stream->peer);
           return !stream->lending;
         }) > 0;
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
  // This pass lets an answer to one stream's frames find another that the same peer has dialled, and puts the
  // end of an RDMA operation before a goodbye that followed it.
  for (std::size_t i = 0; i < set_.news().size(); ++i) {  // NOLINT(modernize-loop-convert): it can grow.
    if (Stream& stream = *set_.news()[i]; introduce(stream)) stream.report_path(*sink_);
  }
  while (Stream* stream = set_.take_news()) {
    if (introduce(*stream)) {
      stream->report(*sink_);
      if (stream->has_end_to_report()) report_end(*stream);
    } else {
      stream->end(Errc::peer_unreachable);  // The engine has given that peer up before.
      set_.remove(*stream);
    }
  }
  return true;
}

void StreamLink::report_end(Stream& stream) {
  // A farewell comes on a connection of its own, and must be heard before the end that it explains.
  try {
    if (stream.tcp_path() != nullptr) accept_pending();
  } catch (const std::bad_alloc&) {
    // Those who are waiting still are.
  }
  stream.report_end(*sink_);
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
  greet_callers();
  next = std::min(next, look_for_silence(now));
  next = std::min(next, set_.mend_due(now));
  next = std::min(next, keep_descriptors_free(now));
  for (Stream* stream : set_.lenders()) next = std::min(next, stream->writer().force_release(now));
  if (const Time due = set_.tick(now); !set_.service.running()) next = std::min(next, due);
  return set_.callers.empty() ? next : std::min(next, now + net::retry_delay);
}

/// Finds the connections whose peers' hosts have stopped answering, which keepalive does only for idle ones.
/// It also sends the acks that no traffic has carried, so that an idle stream keeps no memory.
Time StreamLink::look_for_silence(Time now) {
  if (streams_.empty()) return never;
  if (now < next_silence_check_) return next_silence_check_;
  set_.tcp.around.chunks.trim();
  for (const auto& [peer, stream] : streams_) {
    stream->writer().trim();
    tcp::TcpPath* tcp = stream->tcp();
    if (tcp == nullptr || stream->ended()) continue;
    tcp->stream().acknowledge(true);
    tcp->stream().trim();
    if (tcp->wants_room()) stream->schedule();
    if (tcp->rails().look_for_silence()) set_.mend(*stream, now);
  }
  return next_silence_check_ =
             now + std::clamp<Duration>(set_.host.settings.unreachable_timeout / 16, 250ms, 2s);
}

/// Closes idle connections while few descriptors are free.
Time StreamLink::keep_descriptors_free(Time now) {
  constexpr int wanted_free = 16;
  constexpr Duration interval = 10ms;
  // A connection that has just been used is not idle until its bytes are acknowledged.
  if (std::exchange(set_.tcp.around.took_descriptor, false) || set_.acceptor.backlogged()) {
    if (parking_deadline_ == Time{}) next_parking_ = now;
    parking_deadline_ = now + 1s;
  }
  if (now >= parking_deadline_) parking_deadline_ = {};
  if (parking_deadline_ == Time{} || streams_.empty()) return never;
  if (now < next_parking_) return next_parking_;
  int missing = wanted_free - count_free_descriptors(wanted_free);
  while (missing > 0 && park_idlest(now)) --missing;
  if (missing > 0 || set_.acceptor.backlogged()) return next_parking_ = now + interval;
  parking_deadline_ = {};
  return never;
}

bool StreamLink::park_idlest(Time now) {
  Stream* idlest = nullptr;
  for (const auto& [peer, stream] : streams_) {
    if ((idlest == nullptr || stream->last_used < idlest->last_used) && stream->may_park(now))
      idlest = stream;
  }
  if (idlest == nullptr) return false;
  idlest->tcp()->rails().park(now);
  set_.mend(*idlest, now);
  return true;
}

bool StreamLink::arm() {
  const std::lock_guard lock(set_.service);
  set_.advance_scheduled();
  for (const Stream* stream : set_.timed()) {
    if (stream->clogged()) stream->tcp_path()->watch_for_room();
  }
  const auto can_hasten = [](Stream* stream) { return stream->writer().can_hasten_release(); };
  if (std::ranges::any_of(set_.lenders(), can_hasten)) return false;
  if (set_.has_news() || set_.has_callers_to_accept() || !set_.tcp.arm()) return false;
  if (set_.has_nics()) set_.service.set_endpoint_asleep(true);
  return true;
}

void StreamLink::disarm() {
  if (set_.has_nics()) set_.service.set_endpoint_asleep(false);
}

}  // namespace sennit::detail::stream
