// Noticing that a connection has stopped carrying, dialling its successor, and giving a peer up.

#include <fmt/format.h>

#include "link/tcp/rails.hpp"

namespace sennit::detail::tcp {
namespace {

constexpr Duration watch_interval = 50ms;
constexpr Duration least_silence = 1s;
// How long a peer that takes no dial has to come back after its connection has ended with a FIN. That is
// longer if a proxy may have sent it.
constexpr Duration closing_grace = 80ms;
constexpr Duration proxy_grace = 500ms;

}  // namespace

Time Rails::tick(Time now) noexcept try {
  // This process has been stopped, so its dials have had no chance.
  if (now > after(due_, 2 * watch_interval)) trying_since_ = never;
  return due_ = fate_ ? step(now) : never;
} catch (const std::bad_alloc&) {
  return now + net::retry_delay;
}

Time Rails::step(Time now) {
  const bool waiting = find_stalls(now);
  remove_ended(now);
  if (stream_.finished()) fate_ = Errc::peer_died;
  if (!fate_) return never;
  note_recovery();
  const bool needed = !carrying();
  if (needed && parked_until_ != never) {
    wake_at_ = 0;
    const bool dialling =
        std::ranges::any_of(routes_, [](const Route& route) { return route.dial.has_value(); });
    if (now < parked_until_ && stream_.written() <= written_when_parked_ && !dialling) return parked_until_;
  }
  if (needed && lost_at_ == never) lost_at_ = now;
  trying_since_ = needed ? std::min(trying_since_, now) : never;

  Time next = never;
  const bool bulk = routes_.size() > 1 && std::max(stream_.written(), stream_.received()) >= least_bulk;
  const bool moving = std::exchange(traffic_seen_, traffic()) != traffic();
  for (Route& route : routes_) {
    if (fate_)
      next = std::min(next, redial(route, !carrying(), began_ && bulk && moving && !carrying(&route), now));
  }
  remove_ended(now);
  if (fate_ && needed && !carrying()) next = std::min(next, judge(now));
  if (!fate_) return never;
  if (waiting || lost_at_ != never || (routes_.size() > 1 && moving))
    return std::min(next, now + watch_interval);
  wake_at_ = routes_.size() == 1 ? UINT64_MAX : bulk ? 0 : least_bulk;
  return next;
}

bool Rails::look_for_silence() {
  bool silent = false;
  for (Connection& each : connections_) {
    each.conversation->trim();
    silent = silent || each.conversation->socket().health().unanswered;
  }
  return silent;
}

/// A stalled connection is given up at once if another carries, and else once another has been made. Returns
/// whether it is worth looking again soon.
bool Rails::find_stalls(Time now) {
  bool waiting = connections_.size() > 1 && watch_queues(now);
  for (Connection& each : connections_) {
    if (!each.out.open || !each.in.open) continue;
    const net::Socket::Health health = each.conversation->socket().health();
    waiting |= health.unanswered;
    const bool was = std::exchange(each.stalled, health.unanswered && health.silence >= least_silence);
    if (!each.stalled || was) continue;
    ++each.way.stalls;
    if (carrying()) continue;
    // judge() never sees a path that takes each dial at once and then carries nothing.
    if (lost_at_ <= added_at_ && stream_.acknowledged() == acknowledged_at_loss_ &&
        now >= after(lost_at_, around_.host.settings.unreachable_timeout))
      give_up(Errc::peer_unreachable,
              "it takes connections, but no data has got through within SENNIT_UNREACHABLE_TIMEOUT (see the "
              "MTU)");
    lost_at_ = std::min(lost_at_, now - health.silence);
    acknowledged_at_loss_ = stream_.acknowledged();
  }
  for (Connection& each : connections_) {
    if (each.stalled && carrying()) retire(each);
  }
  return waiting;
}

/// Retires a rail whose queue stands still while another's does not. That is quicker than the kernel's own
/// count, which also misses packets that are dropped within this host. Returns whether any has a queue.
bool Rails::watch_queues(Time now) {
  Duration shortest = forever;
  bool waiting = false;
  for (Connection& each : connections_) {
    if (!each.carrying()) continue;
    const std::size_t queued = each.pipe.unacknowledged().value_or(0);
    const std::uint64_t delivered = each.out.written - queued;
    if (std::exchange(each.delivered_seen, delivered) != delivered || queued == 0) each.waiting_since = never;
    if (queued > 0) each.waiting_since = std::min(each.waiting_since, now);
    shortest = std::min(shortest, now - std::min(now, each.waiting_since));
    waiting |= queued > 0;
  }
  for (Connection& each : connections_) {
    if (!each.carrying() || each.waiting_since == never) continue;
    const net::Socket::Health health = each.conversation->socket().health();
    if (health.window_closed) each.waiting_since = now;  // The peer is busy.
    if (now - each.waiting_since < shortest + std::clamp<Duration>(health.retransmit_timeout, 300ms, 500ms))
      continue;
    around_.host.log.info("the route to {} at {} has stalled", peer_.location(), each.way.ip.to_string());
    ++each.way.stalls;
    retire(each);
  }
  return waiting;
}

/// A new connection is not enough, since a path that drops long packets lets a hello through.
void Rails::note_recovery() {
  constexpr std::size_t several_packets = 16 << 10;
  if (lost_at_ == never || !answered_) return;
  const bool acknowledged = stream_.acknowledged() > acknowledged_at_loss_;
  for (const Connection& each : connections_) {
    if (each.stalled || each.retired) continue;
    const std::size_t queued = each.pipe.unacknowledged().value_or(0);
    if (acknowledged || each.out.written > queued + several_packets ||
        (queued == 0 && !each.busy() && !stream_.clogged()))
      lost_at_ = never;
  }
}

/// A peer that has gone may have left its last messages here.
bool Rails::has_unread() {
  return std::ranges::any_of(connections_, [](Connection& each) {
    return each.in.open &&
           (!each.out.open || each.conversation->holds_unread() || each.conversation->socket().peek());
  });
}

/// While nothing carries. Returns when to ask again.
Time Rails::judge(Time now) {
  // The kernel of a stopped peer takes the connection, and its answer may be any time in coming.
  const bool taken = std::ranges::any_of(routes_, [](const Route& route) {
    return route.telling && route.dial && route.dial->state() > net::Dial::State::connecting;
  });
  taken_since_ = taken ? std::min(taken_since_, now) : never;
  if (now > after(taken_since_, 2 * least_silence)) {
    lost_at_ = now;
    closed_at_ = never;
  }
  if (taken || has_unread()) return now + watch_interval;
  const Duration timeout = around_.host.settings.unreachable_timeout;
  const Time unreachable_at = std::max(after(lost_at_, timeout == forever ? forever : timeout - timeout / 16),
                                       after(trying_since_, std::min<Duration>(timeout / 8, 2s)));
  const Time dead_at =
      after(std::max(closed_at_, trying_since_),
            2 * round_trip_ + (routes_.front().telling && !began_ ? closing_grace : proxy_grace));
  if (now >= dead_at) fate_ = Errc::peer_died;
  if (now >= unreachable_at)
    give_up(Errc::peer_unreachable,
            fmt::format("nothing has got through within SENNIT_UNREACHABLE_TIMEOUT{}{}",
                        last_failure_ ? "" : "; ", last_failure_ ? "" : last_failure_.message()));
  return std::min(unreachable_at, dead_at);
}

void Rails::give_up(Errc how, std::string why) {
  if (fate_) fate_ = Status(how, std::move(why));
}

/// `needed` if nothing carries, and `wanted` if this route would add to what does.
Time Rails::redial(Route& route, bool needed, bool wanted, Time now) {
  using enum net::Dial::State;
  const Host& host = around_.host;
  if (!route.dial) {
    if (!route.candidate || !(needed || wanted)) return never;
    if (needed) route.next_dial = std::min(route.next_dial, now + 250ms);
    if (now < route.next_dial) return needed ? route.next_dial : never;
    route.dial.emplace(
        host.self, peer_, std::vector{*route.candidate}, host.settings.unreachable_timeout,
        net::Dial::Purpose{answered_ ? Hello::Kind::resume : first_kind_, id_, route.number, true});
    around_.took_descriptor = true;
  }
  net::Dial& dial = *route.dial;
  const net::Dial::State state = now >= dial.due() ? dial.advance(now) : dial.state();
  if (state == failed) {
    on_failed_dial(route, needed, now);
    return needed ? route.next_dial : never;
  }
  if (state != answered) return dial.due();
  if (began_ && route.number == 0) learn_routes(dial.answer().routes);
  add(dial.conversation(), route, true);
  answered_ = true;
  route.dial.reset();
  return now;
}

void Rails::on_failed_dial(Route& route, bool needed, Time now) {
  const net::Dial& dial = *route.dial;
  last_failure_ = dial.failure();
  const bool closed = closed_at_ != never;
  const bool decides = needed && !has_unread();
  // What ends every connection unanswered may be a proxy that has lost its way to the peer for a while.
  const bool refused = last_failure_ == Errc::peer_died && (!dial.cut_off() || closed || !answered_);
  if (decides && route.telling && refused) fate_ = last_failure_;
  if (decides && (dial.fault() == Hello::Fault::given_up || (dial.refused() && !answered_)))
    give_up(closed && answered_ ? Errc::peer_died : last_failure_.code(),
            std::string(last_failure_.message()));
  ++route.retries;
  // A route that has never worked may lead to a stranger.
  const Duration longest = route.connections > 0 ? 1s : 60s;
  route.back_off = std::clamp<Duration>(2 * route.back_off, 2ms, needed ? 250ms : longest);
  route.next_dial = now + route.back_off;
  route.dial.reset();
}

}  // namespace sennit::detail::tcp
