// A stream's connections: adding, watching and removing them.

#include "link/tcp/rails.hpp"

#include <sys/epoll.h>

namespace sennit::detail::tcp {

using resume::SegmentHeader;

Rails::Rails(Neighbourhood& around, resume::ResumableStream& stream, const Contact& peer,
             const Origin& origin)
    : around_(around),
      stream_(stream),
      peer_(peer),
      first_kind_(origin.kind),
      id_(origin.id),
      began_(origin.dialled),
      answered_(!began_ || origin.answer != nullptr) {
  Route& first =
      routes_.emplace_back(Route{0, began_ ? origin.dialled->ip : origin.source, origin.dialled, began_});
  if (!began_) {
    // Behind NAT, the peer's own addresses may be somebody else's here.
    const std::vector back = net::choose_candidates(around.interfaces, around.host.self.contact, peer);
    const auto source = std::ranges::find(back, origin.source, &net::Candidate::ip);
    first.telling = source != back.end();
    if (!back.empty()) first.candidate = first.telling ? *source : back[0];
    const net::Greeting answer = answer_on(*origin.conversation);
    add(origin.conversation, first, false, &answer);
    return;
  }
  origin.answer != nullptr ? learn_routes(origin.answer->routes)
                           : void(answer_ = std::make_unique<net::GreetingReader>());
  add(origin.conversation, first, true);
}

net::Greeting Rails::answer_on(const net::Conversation& conversation) const {
  const Identity& self = around_.host.self;
  const bool offers = !began_ && around_.offered.size() > 1;
  return {self.answer_to(peer_.incarnation),
          offers ? net::choose_routes(around_.offered, conversation.socket().local_ip()) : net::Routes()};
}

void Rails::learn_routes(const net::Routes& routes) {
  // Traffic within a host never meets an interface.
  const bool local = routes_.front().ip.is_loopback() ||
                     std::ranges::count(around_.interfaces, routes_.front().ip, &net::Interface::ip) > 0;
  std::list<Route> learnt;
  for (const Ip& ip : std::span(routes).first(local || routes_.size() > 1 ? 0 : routes.size())) {
    if (ip.empty() || ip.is_loopback() || std::ranges::count(around_.interfaces, ip, &net::Interface::ip) > 0)
      continue;
    learnt.push_back({static_cast<std::uint8_t>(1 + learnt.size()), ip, net::Candidate{.ip = ip}});
  }
  if (!learnt.empty()) wake_at_ = std::min(wake_at_.load(), least_bulk);
  routes_.splice(routes_.end(), learnt);
}

bool Rails::read_answer() {
  Connection& first = connections_.front();
  if (!first.in.open) return false;
  const net::GreetingReader::State state = answer_->read(*first.conversation);
  if (state == net::GreetingReader::State::incomplete) return false;
  const Hello& hello = answer_->hello();
  if (state == net::GreetingReader::State::whole) {
    if (Status checked = hello.explain(around_.host.self.check_answer(hello, peer_.incarnation)); !checked) {
      refusal_ = std::move(checked);
    } else {
      learn_routes(answer_->greeting().routes);
      answer_.reset();
      return answered_ = true;
    }
  }
  return first.in.open = false;
}

void Rails::adopt(const net::Caller& caller) {
  auto route = std::ranges::find(routes_, caller.hello.route, &Route::number);
  if (route == routes_.end())
    route = routes_.insert(route, {caller.hello.route, caller.source, std::nullopt});
  const net::Greeting answer = answer_on(*caller.conversation);
  add(caller.conversation, *route, false, &answer);
  answered_ = true;
  // A dial that the peer may have heard goes on, since the peer may write to it.
  if (route->dial && route->dial->state() == net::Dial::State::connecting) route->dial.reset();
}

void Rails::add(std::shared_ptr<net::Conversation> conversation, Route& route, bool dialled_here,
                const net::Greeting* answer) {
  std::list<Connection> made;
  Connection& fresh = made.emplace_back(std::move(conversation), route, dialled_here);
  stream_.reserve_rail();
  if (answer != nullptr) fresh.conversation->introduce(*answer);
  // If both sides have dialled, the one that began chooses between the two.
  for (Connection& old : connections_) {
    if (old.stalled || (&old.way == &route && (began_ || old.dialled_here == dialled_here))) retire(old);
  }
  connections_.splice(connections_.end(), made);
  stream_.attach(fresh);
  if (route.connections++ > 0 && parked_until_ == never)
    around_.host.log.info("resumed with {} at {}", peer_.location(), route.ip.to_string());
  route.telling |= dialled_here;
  route.back_off = {};
  added_at_ = around_.clock.now();
  traffic_when_added_ = traffic();
  parked_until_ = closed_at_ = taken_since_ = trying_since_ = never;
  added_ = around_.took_descriptor = true;
  if (routes_.size() > 1) wake_at_ = 0;
}

/// What the peer's kernel has seen acknowledged must still be read, since the peer may exit on the strength
/// of it.
void Rails::retire(Connection& connection) {
  if (std::exchange(connection.retired, true)) return;
  stream_.close(connection, SegmentHeader::Kind::leave);
  net::Socket& socket = connection.conversation->socket();
  socket.shut();
  if (!connection.conversation->holds_unread() && !socket.peek() && socket.ended())
    connection.in.open = false;
  added_ = true;
}

void Rails::remove_ended(Time now) {
  for (auto each = connections_.begin(); each != connections_.end();) {
    if (each->in.open) {
      ++each;
      continue;
    }
    note_recovery();
    stream_.detach(*each);
    if (each->events != 0) reactor_->forget(each->conversation->socket().fd());
    each->way.retries += each->conversation->socket().health().retransmits;
    std::list<Connection> gone;
    const bool first = each == connections_.begin();
    gone.splice(gone.end(), connections_, each++);
    if (first && std::exchange(answer_, nullptr) != nullptr && !refusal_) fate_ = std::move(refusal_);
    if (!gone.front().retired && !carrying()) note_loss(gone.front(), now);
  }
}

void Rails::note_loss(const Connection& connection, Time now) {
  // The successor is still being dialled, or has been lost itself.
  if (connection.in.last == SegmentHeader::Kind::leave) return;
  if (connection.in.last == SegmentHeader::Kind::park) {
    park(now);
    written_when_parked_ = stream_.acknowledged();
    return;
  }
  const net::Socket& socket = connection.conversation->socket();
  const int error = socket.error();
  // A process that ends with nothing unread sends a FIN, and a write after that gets EPIPE.
  if ((error == 0 || error == EPIPE) && answered_ && !connection.stalled &&
      std::ranges::none_of(routes_, [](const Route& route) { return route.dial.has_value(); }))
    closed_at_ = now;
  round_trip_ = socket.health().round_trip;
  const bool silent = error == ETIMEDOUT || error == EHOSTUNREACH || error == ENETUNREACH;
  if (lost_at_ == never) lost_at_ = silent ? now - socket.health().silence : now;
  acknowledged_at_loss_ = stream_.acknowledged();
  stream_.doubt_confirmations();
}

bool Rails::carrying(const Route* route) const {
  return std::ranges::any_of(connections_, [&](const Connection& each) {
    return each.carrying() && (route == nullptr || &each.way == route);
  });
}

bool Rails::watch(Reactor* reactor, Reactor::Handler* handler, bool for_room) {
  bool watched = true;
  for (Connection& each : connections_) {
    const net::Socket& socket = each.conversation->socket();
    // A socket that the kernel lacks the memory to write to counts as writable, and would keep a sleeper
    // awake.
    const bool waits = for_room && each.out.open && each.busy() && !socket.starved();
    const std::uint32_t events = reactor == nullptr || !each.in.open ? 0U
                                 : waits                             ? EPOLLIN | EPOLLOUT
                                                                     : EPOLLIN;
    if (events == each.events) continue;
    if (events == 0) reactor_->forget(socket.fd());
    events == 0 || reactor->watch(socket.fd(), events, *handler) ? void(each.events = events)
                                                                 : void(watched = false);
  }
  reactor_ = reactor;
  return watched;
}

bool Rails::idle(Time now) {
  // Whoever has dialled has something to send, which may be a round trip away.
  if (!routes_.front().telling || (traffic() == traffic_when_added_ && now < added_at_ + 1s)) return false;
  return carrying() && lost_at_ == never && !stream_.clogged() && stream_.confirm() == stream_.written() &&
         std::ranges::all_of(connections_, [](Connection& each) {
           return each.in.at == each.in.end && !each.conversation->socket().peek();
         });
}

/// Nothing announces a death meanwhile, so the side that began dials now and then. The other does if it does
/// not.
void Rails::park(Time now) {
  const Duration interval = std::min<Duration>(around_.host.settings.unreachable_timeout / 3, 10s);
  stream_.close_all(SegmentHeader::Kind::park);
  for (Connection& each : connections_) retire(each);
  parked_until_ = now + (began_ ? interval : 2 * interval);
  written_when_parked_ = stream_.written();
}

void Rails::hang_up() { stream_.close_all(SegmentHeader::Kind::end); }

std::vector<std::shared_ptr<net::Conversation>> Rails::conversations() const {
  std::vector<std::shared_ptr<net::Conversation>> all;
  all.reserve(connections_.size());
  for (const Connection& each : connections_) all.push_back(each.conversation);
  return all;
}

std::vector<RailState> Rails::states() const {
  std::vector<RailState> all;
  for (const Route& route : routes_) {
    if (route.connections + route.retries == 0) continue;
    RailState& state =
        all.emplace_back(RailState{route.ip.to_string(), carrying(&route), route.counters.sent,
                                   route.counters.received, route.counters.repeated, route.retries,
                                   std::max<std::uint64_t>(route.connections, 1) - 1, route.stalls});
    for (const Connection& each : connections_)
      state.retries += &each.way == &route ? each.conversation->socket().health().retransmits : 0;
  }
  return all;
}

}  // namespace sennit::detail::tcp
