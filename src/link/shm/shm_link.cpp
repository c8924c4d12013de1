// The shared-memory link at work: scanning rings, sleeping, and noticing that a neighbour has gone.

#include "link/shm/shm_link.hpp"

#include <algorithm>

#include "link/shm/process.hpp"

namespace sennit::detail::shm {

// Programs poll far more often than anything arrives, so this looks without saving a register.
bool ShmLink::poll() {
  outlets_.burst = 0;
  ++polls_;
  if (cool_ > 0) [[unlikely]]
    try_a_cool_ring();
  if (needs_attention() || !outlets_.blocked.empty()) [[unlikely]]
    return poll_fully();
  for (std::span<Inlet*> inlets = hot_rings(); !inlets.empty(); inlets = inlets.subspan(1)) {
    if (inlets.front()->ready()) return read(inlets);
  }
  return false;
}

[[gnu::noinline]] bool ShmLink::poll_fully() {
  bool worked = needs_attention();
  if (worked) attend();
  if (std::ranges::any_of(hot_rings(), &Inlet::ready)) worked |= read(hot_rings());
  if (!outlets_.blocked.empty()) worked |= wake_blocked();
  return worked;
}

[[gnu::noinline, gnu::flatten]] bool ShmLink::read(std::span<Inlet*> inlets) {
  for (Inlet* inlet : inlets) {
    if (inlet->ready()) inlet->read(*sink_);
  }
  // What has just been read is likely to be answered, and its sender has stopped polling for the moment.
  if (const RingWriter* ring = std::exchange(outlets_.last, nullptr)) ring->claim_next();
  return true;
}

void ShmLink::try_a_cool_ring() {
  next_cool_ = next_cool_ > 1 && next_cool_ <= cool_ ? next_cool_ - 1 : cool_;
  Inlet*& inlet = scanned_[scanned_.size() - next_cool_];
  if (inlet->ready()) std::swap(inlet, scanned_[scanned_.size() - cool_--]);
}

void ShmLink::look_closely() {
  for (Inlet*& inlet : std::span(scanned_).last(cool_)) {
    if (inlet->ready()) std::swap(inlet, scanned_[scanned_.size() - cool_--]);
  }
}

/// A caller that spins comes round to every ring soon, even at one cool ring for each poll. Others get them
/// all.
void ShmLink::cool_rings(Time now) {
  constexpr Duration period = 500us;
  if (scanned_.size() <= rings_always_scanned || now < last_cooling_ + period) return;
  const bool spinning = std::exchange(polls_, 0) >= static_cast<std::uint64_t>((now - last_cooling_) / 1us);
  last_cooling_ = now;
  cool_ = spinning ? scanned_.size() : 0;
}

[[gnu::noinline]] bool ShmLink::wake_blocked() {
  return std::erase_if(outlets_.blocked, [&](Outlet* outlet) {
           if (!outlet->unblock()) return false;
           sink_->on_writable(outlet->peer());
           return true;
         }) > 0;
}

void ShmLink::Signal::on_ready(std::uint32_t /*events*/) {
  raised = true;
  neighbour.link.stir(neighbour);
}

void ShmLink::stir(Neighbour& neighbour) {
  if (!std::exchange(neighbour.stirred, true)) stirred_.push_back(&neighbour);
}

[[gnu::noinline]] void ShmLink::attend() {
  cool_ = 0;
  if (listener_.knocked()) accept_callers();
  if (callers_due_) greet_callers();
  // One that is stirred again waits for the next poll, so that its ring is read in between.
  const std::size_t count = stirred_.size();
  for (std::size_t i = 0; i < count; ++i) {
    Neighbour& next = *stirred_[i];
    next.stirred = false;
    attend(next);
  }
  stirred_.erase(stirred_.begin(), stirred_.begin() + static_cast<std::ptrdiff_t>(count));
}

void ShmLink::attend(Neighbour& neighbour) {
  neighbour.ended |= std::exchange(neighbour.process_signal.raised, false);
  const bool outlet_stirred = std::exchange(neighbour.outlet_signal.raised, false);
  if ((outlet_stirred || neighbour.ended) && neighbour.outlet != nullptr && !neighbour.calling &&
      !neighbour.dismissed && !neighbour.outlet->shares_socket())
    read_outlet_socket(neighbour);
  // A peer that has moved rings the outlet's socket for its own ring too.
  neighbour.inlet_signal.raised |= outlet_stirred;
  if (neighbour.inlet != nullptr &&
      (std::exchange(neighbour.inlet_signal.raised, false) || neighbour.ended)) {
    read_inlet_socket(neighbour);
  }
  if (!neighbour.ended) return;

  host_.reactor.forget(neighbour.process);
  if (neighbour.outlet != nullptr) {
    host_.reactor.forget(neighbour.outlet->socket());
    neighbour.outlet->note_reader_gone();
  }
  Errc how = Errc::peer_died;
  if (neighbour.inlet != nullptr) {
    if (neighbour.inlet->ready()) return stir(neighbour);
    if (neighbour.retry_inlet) return;
    if (neighbour.inlet->writer_closed()) how = Errc::peer_closed;
    drop_inlet(neighbour);
  }
  sink_->on_gone(neighbour.peer, how);
}

void ShmLink::read_outlet_socket(Neighbour& neighbour) {
  const Knock knock = peek_knock(neighbour.outlet->socket());
  neighbour.ended |= knock.kind == Knock::Kind::end;
  if (knock.kind == Knock::Kind::end || knock.kind == Knock::Kind::nothing) return;
  host_.reactor.forget(neighbour.outlet->socket());
  try {
    if (knock.note.purpose == Purpose::ring_back) {
      callers_.emplace_back(*this).socket = neighbour.outlet->shared_socket();
      return greet_callers();
    }
  } catch (const std::bad_alloc&) {
    // It is tried again.
  }
  // Any other file is for an inlet that has yet to move here.
  neighbour.retry_outlet = postponed_ = true;
}

void ShmLink::read_inlet_socket(Neighbour& neighbour) {
  set_scan(neighbour, Scan::active);
  switch (neighbour.inlet->read_socket(*sink_)) {
    case Inlet::News::none: return;
    case Inlet::News::retry_later: neighbour.retry_inlet = true; return postpone(neighbour.inlet->socket());
    case Inlet::News::moved:
      if (neighbour.outlet != nullptr && !neighbour.outlet->shares_socket()) {
        host_.reactor.forget(neighbour.inlet->socket());
        host_.reactor.forget(neighbour.outlet->socket());
        neighbour.inlet->move_to(neighbour.outlet->shared_socket());
        watch_inlet(neighbour);
        return read_inlet_socket(neighbour);
      }
      [[fallthrough]];
    case Inlet::News::corrupt: sink_->on_gone(neighbour.peer, Errc::protocol_error); [[fallthrough]];
    case Inlet::News::ended: neighbour.ended = true;
  }
}

void ShmLink::drop_inlet(Neighbour& neighbour) {
  set_scan(neighbour, Scan::active);
  std::erase(scanned_, neighbour.inlet.get());
  host_.reactor.forget(neighbour.inlet->socket());
  neighbour.inlet.reset();
}

void ShmLink::disconnect(Peer peer, Errc fate) {
  const auto found = neighbours_.find(peer);
  if (found == neighbours_.end()) return;
  Neighbour& neighbour = found->second;
  if (neighbour.inlet != nullptr) drop_inlet(neighbour);
  if (neighbour.outlet != nullptr) {
    host_.reactor.forget(neighbour.outlet->socket());
    callers_.remove_if([&](const Caller& each) { return each.socket == neighbour.outlet->shared_socket(); });
    if (fate == Errc::peer_closed) neighbour.outlet->note_reader_gone();
    if (fate == Errc::timed_out) neighbour.outlet->tell_of_close();
  }
  host_.reactor.forget(neighbour.process);
  std::erase(stirred_, &neighbour);
  neighbours_.erase(found);
}

bool ShmLink::receiving_from(Peer peer) const {
  const auto found = neighbours_.find(peer);
  return found != neighbours_.end() && found->second.inlet != nullptr;
}

bool ShmLink::pull(Peer peer, const RemoteBuffer& from, std::uint64_t offset, MutableBytes into) {
  const auto found = neighbours_.find(peer);
  if (!host_.settings.shm_pull || found == neighbours_.end()) return false;
  Neighbour& neighbour = found->second;
  if (neighbour.pid == 0 || neighbour.pull_denied) return false;
  const Pull result = pull_from(neighbour.pid, from, offset, into);
  if (result == Pull::denied) {
    neighbour.pull_denied = true;
    if (neighbour.inlet != nullptr) neighbour.inlet->note_pulls_denied();
    if (!std::exchange(pull_denial_logged_, true)) {
      host_.log.info(
          "reading process {}'s memory is denied (kernel.yama.ptrace_scope, or seccomp), so its large "
          "messages "
          "will be copied through shared memory",
          neighbour.pid);
    }
  }
  return result == Pull::done;
}

Time ShmLink::tick(Time now) {
  cool_rings(now);
  if (now >= next_parking_) {
    next_parking_ = now + 100ms;
    park_quiet_rings();
  }
  if ((outlets_.unsettled || postponed_) && now >= next_retry_) {
    next_retry_ = now + 5ms;
    retry();
    note_congestion(now);
  }
  if (unwatched_processes_ && now >= next_process_check_) {
    next_process_check_ = now + 1s;
    check_processes();
  }
  return std::min({listener_.tick(now), outlets_.unsettled || postponed_ ? next_retry_ : never,
                   unwatched_processes_ ? next_process_check_ : never});
}

/// Looks at a few of the processes for which there is no descriptor, in turn. Their sockets report any death
/// at once, unless a child keeps them open.
void ShmLink::check_processes() {
  constexpr int most_at_once = 16;
  int checked = 0;
  auto next = neighbours_.upper_bound(last_checked_);
  for (std::size_t left = neighbours_.size(); left > 0 && checked < most_at_once; --left, ++next) {
    if (next == neighbours_.end()) next = neighbours_.begin();
    auto& [peer, neighbour] = *next;
    if (neighbour.pid == 0 || neighbour.process || neighbour.ended) continue;
    ++checked;
    last_checked_ = peer;
    if (has_ended(neighbour.pid)) neighbour.process_signal.on_ready(0);
  }
  unwatched_processes_ = checked > 0;
}

void ShmLink::park_quiet_rings() {
  if (scanned_.size() <= rings_always_scanned) return;
  for (auto& [peer, neighbour] : neighbours_) {
    Inlet* inlet = neighbour.inlet.get();
    if (inlet == nullptr || neighbour.scan == Scan::parked) continue;
    const bool quiet =
        std::exchange(neighbour.position_seen, inlet->position()) == inlet->position() && !inlet->ready();
    if (!quiet) {
      set_scan(neighbour, Scan::active);
    } else {
      set_scan(neighbour, neighbour.scan == Scan::dozing && inlet->asleep() ? Scan::parked : Scan::dozing);
    }
  }
}

void ShmLink::set_scan(Neighbour& neighbour, Scan scan) {
  cool_ = 0;
  Inlet* inlet = neighbour.inlet.get();
  const Scan before = std::exchange(neighbour.scan, scan);
  if (scan == Scan::parked) {
    std::erase(scanned_, inlet);
    ++parked_;
  } else if (before == Scan::parked) {
    scanned_.push_back(inlet);
    --parked_;
  }
  if (scan == Scan::dozing || (scan == Scan::active && before != scan))
    inlet->set_asleep(scan == Scan::dozing);
  urgency_ = parked_ > 0 ? Urgency::often : Urgency::rarely;
}

bool ShmLink::arm() {
  cool_ = 0;
  for (Inlet* inlet : scanned_) inlet->set_asleep(true);
  for (Outlet* outlet : outlets_.blocked) outlet->set_asleep(true);
  armed_ = true;
  std::atomic_thread_fence(std::memory_order_seq_cst);
  return stirred_.empty() && std::ranges::none_of(scanned_, &Inlet::ready) && !wake_blocked();
}

void ShmLink::disarm() {
  if (!std::exchange(armed_, false)) return;
  // A dozing ring loses its request too, and so dozes for another round before it is parked.
  for (Inlet* inlet : scanned_) inlet->set_asleep(false);
  for (Outlet* outlet : outlets_.blocked) outlet->set_asleep(false);
}

}  // namespace sennit::detail::shm
