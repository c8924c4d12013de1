// Scanning rings, sleeping, and noticing that a local peer has gone.

#include "link/shm/shm_link.hpp"

#include <algorithm>

#include "link/shm/cma.hpp"

namespace sennit::detail::shm {

// Programs poll far more often than anything arrives, so this looks without saving a register.
bool ShmLink::poll() {
  outbounds_.burst = 0;
  ++polls_;
  if (cool_ > 0) [[unlikely]]
    try_a_cool_ring();
  if (needs_attention() || !outbounds_.blocked.empty()) [[unlikely]]
    return poll_fully();
  for (std::span<Inbound*> inbounds = hot_rings(); !inbounds.empty(); inbounds = inbounds.subspan(1)) {
    if (inbounds.front()->ready()) return read(inbounds);
  }
  return false;
}

[[gnu::noinline]] bool ShmLink::poll_fully() {
  bool worked = needs_attention();
  if (worked) serve();
  if (std::ranges::any_of(hot_rings(), &Inbound::ready)) worked |= read(hot_rings());
  if (!outbounds_.blocked.empty()) worked |= wake_blocked();
  return worked;
}

[[gnu::noinline, gnu::flatten]] bool ShmLink::read(std::span<Inbound*> inbounds) {
  for (Inbound* inbound : inbounds) {
    if (inbound->ready()) inbound->read(*sink_);
  }
  // What has just been read is likely to be answered, and its sender has stopped polling for the moment.
  if (const RingWriter* ring = std::exchange(outbounds_.last, nullptr)) ring->prefetch_next();
  return true;
}

void ShmLink::try_a_cool_ring() {
  next_cool_ = next_cool_ > 1 && next_cool_ <= cool_ ? next_cool_ - 1 : cool_;
  Inbound*& inbound = scanned_[scanned_.size() - next_cool_];
  if (inbound->ready()) std::swap(inbound, scanned_[scanned_.size() - cool_--]);
}

void ShmLink::look_closely() {
  for (Inbound*& inbound : std::span(scanned_).last(cool_)) {
    if (inbound->ready()) std::swap(inbound, scanned_[scanned_.size() - cool_--]);
  }
}

/// A spinning caller soon reaches every ring, even at one cool ring a poll. Others scan them all.
void ShmLink::cool_rings(Time now) {
  constexpr Duration period = 500us;
  if (scanned_.size() <= rings_always_scanned || now < last_cooling_ + period) return;
  const bool spinning = std::exchange(polls_, 0) >= static_cast<std::uint64_t>((now - last_cooling_) / 1us);
  last_cooling_ = now;
  cool_ = spinning ? scanned_.size() : 0;
}

[[gnu::noinline]] bool ShmLink::wake_blocked() {
  return std::erase_if(outbounds_.blocked, [&](Outbound* outbound) {
           if (!outbound->unblock()) return false;
           sink_->on_writable(outbound->peer());
           return true;
         }) > 0;
}

void ShmLink::Signal::on_ready(std::uint32_t /*events*/) {
  raised = true;
  local.link.schedule(local);
}

void ShmLink::schedule(LocalPeer& local) {
  if (!std::exchange(local.scheduled, true)) scheduled_.push_back(&local);
}

[[gnu::noinline]] void ShmLink::serve() {
  cool_ = 0;
  if (listener_.has_pending()) accept_callers();
  if (callers_due_) greet_callers();
  // A peer that is scheduled again waits for the next poll, so that its ring is read in between.
  const std::size_t count = scheduled_.size();
  for (std::size_t i = 0; i < count; ++i) {
    LocalPeer& next = *scheduled_[i];
    next.scheduled = false;
    serve(next);
  }
  scheduled_.erase(scheduled_.begin(), scheduled_.begin() + static_cast<std::ptrdiff_t>(count));
}

void ShmLink::serve(LocalPeer& local) {
  local.ended |= std::exchange(local.process_signal.raised, false);
  const bool outbound_signalled = std::exchange(local.outbound_signal.raised, false);
  if ((outbound_signalled || local.ended) && local.outbound != nullptr && !local.calling &&
      !local.dismissed && !local.outbound->shares_socket())
    read_outbound_socket(local);
  // After a move, the outbound socket carries the inbound ring's doorbell too.
  local.inbound_signal.raised |= outbound_signalled;
  if (local.inbound != nullptr && (std::exchange(local.inbound_signal.raised, false) || local.ended)) {
    read_inbound_socket(local);
  }
  if (!local.ended) return;

  host_.reactor.forget(local.process);
  if (local.outbound != nullptr) {
    host_.reactor.forget(local.outbound->socket());
    local.outbound->note_reader_gone();
  }
  Errc how = Errc::peer_died;
  if (local.inbound != nullptr) {
    if (local.inbound->ready()) return schedule(local);
    if (local.retry_inbound) return;
    if (local.inbound->writer_closed()) how = Errc::peer_closed;
    drop_inbound(local);
  }
  sink_->on_gone(local.peer, how);
}

void ShmLink::read_outbound_socket(LocalPeer& local) {
  const Peeked message = peek_message(local.outbound->socket());
  local.ended |= message.kind == Peeked::Kind::end;
  if (message.kind == Peeked::Kind::end || message.kind == Peeked::Kind::nothing) return;
  host_.reactor.forget(local.outbound->socket());
  try {
    if (message.header.purpose == Purpose::ring_back) {
      callers_.emplace_back(*this).socket = local.outbound->shared_socket();
      return greet_callers();
    }
  } catch (const std::bad_alloc&) {
    // It is tried again.
  }
  // Any other file is for an inbound ring that has yet to move here.
  local.retry_outbound = postponed_ = true;
}

void ShmLink::read_inbound_socket(LocalPeer& local) {
  set_scan(local, Scan::active);
  switch (local.inbound->read_socket(*sink_)) {
    case Inbound::News::none: return;
    case Inbound::News::retry_later: local.retry_inbound = true; return postpone(local.inbound->socket());
    case Inbound::News::moved:
      if (local.outbound != nullptr && !local.outbound->shares_socket()) {
        host_.reactor.forget(local.inbound->socket());
        host_.reactor.forget(local.outbound->socket());
        local.inbound->move_to(local.outbound->shared_socket());
        watch_inbound(local);
        return read_inbound_socket(local);
      }
      [[fallthrough]];
    case Inbound::News::corrupt: sink_->on_gone(local.peer, Errc::protocol_error); [[fallthrough]];
    case Inbound::News::ended: local.ended = true;
  }
}

void ShmLink::drop_inbound(LocalPeer& local) {
  set_scan(local, Scan::active);
  std::erase(scanned_, local.inbound.get());
  host_.reactor.forget(local.inbound->socket());
  local.inbound.reset();
}

void ShmLink::disconnect(Peer peer, Errc fate) {
  const auto found = peers_.find(peer);
  if (found == peers_.end()) return;
  LocalPeer& local = found->second;
  if (local.inbound != nullptr) drop_inbound(local);
  if (local.outbound != nullptr) {
    host_.reactor.forget(local.outbound->socket());
    callers_.remove_if([&](const Caller& each) { return each.socket == local.outbound->shared_socket(); });
    if (fate == Errc::peer_closed) local.outbound->note_reader_gone();
    if (fate == Errc::timed_out) local.outbound->tell_of_close();
  }
  host_.reactor.forget(local.process);
  std::erase(scheduled_, &local);
  peers_.erase(found);
}

bool ShmLink::receiving_from(Peer peer) const {
  const auto found = peers_.find(peer);
  return found != peers_.end() && found->second.inbound != nullptr;
}

bool ShmLink::pull(Peer peer, const RemoteBuffer& from, std::uint64_t offset, MutableBytes into) {
  const auto found = peers_.find(peer);
  if (!host_.settings.shm_pull || found == peers_.end()) return false;
  LocalPeer& local = found->second;
  if (local.pull_denied) return false;
  // A process in another pid namespace has no number here.
  const CmaResult result = local.pid != 0 ? cma_read(local.pid, from, offset, into) : CmaResult::denied;
  if (result == CmaResult::denied) {
    local.pull_denied = true;
    if (local.inbound != nullptr) local.inbound->note_pulls_denied();
    if (!std::exchange(pull_denial_logged_, true)) {
      host_.log.info(
          "reading process {}'s memory is denied (kernel.yama.ptrace_scope, seccomp or a pid namespace), so "
          "its large "
          "messages will be copied through shared memory",
          local.pid);
    }
  }
  return result == CmaResult::done;
}

Time ShmLink::tick(Time now) {
  cool_rings(now);
  if (now >= next_parking_) {
    next_parking_ = now + 100ms;
    park_quiet_rings();
  }
  if ((outbounds_.unsettled || postponed_) && now >= next_retry_) {
    next_retry_ = now + 5ms;
    retry();
    note_congestion(now);
  }
  if (unwatched_processes_ && now >= next_process_check_) {
    next_process_check_ = now + 1s;
    check_processes();
  }
  return std::min({listener_.tick(now), outbounds_.unsettled || postponed_ ? next_retry_ : never,
                   unwatched_processes_ ? next_process_check_ : never});
}

/// Looks at a few of the processes for which there is no descriptor, in turn. Their sockets report any death
/// at once, unless a child keeps them open.
void ShmLink::check_processes() {
  constexpr int most_at_once = 16;
  int checked = 0;
  auto next = peers_.upper_bound(last_checked_);
  for (std::size_t left = peers_.size(); left > 0 && checked < most_at_once; --left, ++next) {
    if (next == peers_.end()) next = peers_.begin();
    auto& [peer, local] = *next;
    if (local.pid == 0 || local.process || local.ended) continue;
    ++checked;
    last_checked_ = peer;
    if (has_ended(local.pid)) local.process_signal.on_ready(0);
  }
  unwatched_processes_ = checked > 0;
}

void ShmLink::park_quiet_rings() {
  if (scanned_.size() <= rings_always_scanned) return;
  for (auto& [peer, local] : peers_) {
    Inbound* inbound = local.inbound.get();
    if (inbound == nullptr || local.scan == Scan::parked) continue;
    const bool quiet =
        std::exchange(local.position_seen, inbound->position()) == inbound->position() && !inbound->ready();
    if (!quiet) {
      set_scan(local, Scan::active);
    } else {
      set_scan(local, local.scan == Scan::dozing && inbound->asleep() ? Scan::parked : Scan::dozing);
    }
  }
}

void ShmLink::set_scan(LocalPeer& local, Scan scan) {
  cool_ = 0;
  Inbound* inbound = local.inbound.get();
  const Scan before = std::exchange(local.scan, scan);
  if (scan == Scan::parked) {
    std::erase(scanned_, inbound);
    ++parked_;
  } else if (before == Scan::parked) {
    scanned_.push_back(inbound);
    --parked_;
  }
  if (scan == Scan::dozing || (scan == Scan::active && before != scan))
    inbound->set_asleep(scan == Scan::dozing);
  urgency_ = parked_ > 0 ? Urgency::often : Urgency::rarely;
}

bool ShmLink::arm() {
  cool_ = 0;
  for (Inbound* inbound : scanned_) inbound->set_asleep(true);
  for (Outbound* outbound : outbounds_.blocked) outbound->set_asleep(true);
  armed_ = true;
  std::atomic_thread_fence(std::memory_order_seq_cst);
  return scheduled_.empty() && std::ranges::none_of(scanned_, &Inbound::ready) && !wake_blocked();
}

void ShmLink::disarm() {
  if (!std::exchange(armed_, false)) return;
  // A dozing ring loses its request too, and so dozes for another round before it is parked.
  for (Inbound* inbound : scanned_) inbound->set_asleep(false);
  for (Outbound* outbound : outbounds_.blocked) outbound->set_asleep(false);
}

}  // namespace sennit::detail::shm
