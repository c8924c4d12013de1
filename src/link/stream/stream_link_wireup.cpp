// How the stream link meets its peers: dialling, answering, and checking who is there.

#include <fmt/ranges.h>

#include "link/net/peer_user.hpp"
#include "link/stream/stream_link.hpp"

namespace sennit::detail::stream {
namespace {

Status unsuited(std::string_view why) { return {Errc::peer_unreachable, std::string(why)}; }

}  // namespace

Result<std::unique_ptr<Link>> StreamLink::open(const Host& host, Nics nics, net::Port port) {
  std::uint8_t links = host.settings.links & Contact::has_tcp;
  for (std::size_t i = 0; i < nics.size(); ++i) {
    if (nics[i] != nullptr) links |= transport_kinds[i].bit;
  }
  std::optional<Reactor> sockets;
  if ((links & ~Contact::has_tcp) != 0) {
    Result<Reactor> made = Reactor::create();
    if (!made) return made.status();
    sockets = std::move(*made);
  }
  auto link = std::make_unique<StreamLink>(host, std::move(nics), std::move(sockets));
  std::vector<std::string_view> names = link->names();
  if (link->set_.has_nics()) names.pop_back();
  link->name_ = fmt::to_string(fmt::join(names, " or "));
  link->set_.tcp.around.interfaces = std::move(port.interfaces);
  link->set_.tcp.around.offered = std::move(port.offered);
  link->answers_inquiries_ = port.answers_inquiries;
  if (Status listening = link->set_.acceptor.listen(std::move(port.socket)); !listening) return listening;
  host.self.contact.links |= links;
  ServiceThread& service = link->set_.service;
  if (Status prepared = links != 0 ? service.prepare() : Status(); !prepared) return prepared;
  // TCP alone needs the thread only from its first peer on.
  if (Status started = link->set_.has_nics() ? service.start() : Status(); !started) return started;
  return std::unique_ptr<Link>(std::move(link));
}

std::vector<std::string_view> StreamLink::names() const {
  std::vector<std::string_view> names;
  for (std::size_t i = 0; i < transport_kinds.size(); ++i) {
    if (i == tcp_transport || set_.nics[i] != nullptr) names.push_back(transport_kinds[i].name);
  }
  return names;
}

bool StreamLink::look_up(Peer peer, const Contact& port) {
  std::vector<net::Candidate> candidates = candidates_for(port);
  // Without OpenSSL, an endpoint that has a key says nothing over TCP.
  if (candidates.empty() || (!set_.host.settings.key.empty() && set_.host.self.tls == nullptr)) return false;
  inquiries_.add(peer, port, std::move(candidates));
  dormant_ = false;
  return true;
}

/// The bits of those that are worth a try.
Result<std::uint8_t> StreamLink::choose_nics(const Contact& contact) const {
  const std::uint8_t common = contact.links & set_.host.self.contact.links;
  std::uint8_t chosen = 0;
  bool at_capacity = false;
  for (std::size_t i = 0; i < tcp_transport; ++i) {
    if ((common & transport_kinds[i].bit) == 0) continue;
    set_.nics[i]->at_capacity() ? void(at_capacity = true) : void(chosen |= transport_kinds[i].bit);
  }
  if (chosen == 0 && at_capacity)
    return Status(Errc::no_resources, "this endpoint is at its SENNIT_RC_PEERS");
  if (chosen == 0) return unsuited("the peer does not offer it (see its devices and its SENNIT_LINKS)");
  if ((common & Contact::has_tcp) != 0 && set_.hosts_without_rdma.contains(contact.place))
    return unsuited("it has failed to reach that host before");
  return chosen;
}

Result<Link::Route> StreamLink::connect(Peer peer, const Contact& contact) {
  const std::lock_guard lock(set_.service);
  // The service thread may have answered the peer since the engine last polled.
  if (Stream* answered = set_.find(contact.incarnation,
                                   [](Stream& each) { return each.peer == any_peer && !each.ended(); })) {
    set_.prepare_to_report();
    streams_.emplace(peer, answered);
    answered->peer = peer;
  }
  if (Stream* theirs = find_stream(peer, [](const Stream& each) { return !each.ended(); })) {
    Route route{nullptr, "it has connected to this endpoint", theirs->name()};
    route.connection = &theirs->use_writer(contact);
    (void)set_.service.start();  // Without it, the writer holds nothing back.
    return route;
  }
  const Status tcp = !set_.host.settings.allows(Contact::has_tcp) ? unsuited("SENNIT_LINKS leaves it out")
                     : (contact.links & Contact::has_tcp) == 0
                         ? unsuited("the peer does not offer it (see its SENNIT_LINKS)")
                         : Status();
  if (!set_.has_nics()) return tcp ? dial(peer, contact, Contact::has_tcp, "") : tcp;
  const Result<std::uint8_t> nics = choose_nics(contact);
  if (nics) return dial(peer, contact, tcp ? *nics | Contact::has_tcp : *nics, " to set it up");
  const Status& no_nic = nics.status();
  Result<Route> route =
      tcp ? dial(peer, contact, Contact::has_tcp, fmt::format("; not {}, as {}", name_, no_nic.message()))
          : tcp;
  if (route) return route;
  return Status(route.status() != Errc::peer_unreachable ? route.status().code() : no_nic.code(),
                fmt::format("{}; not tcp, as {}", no_nic.message(), route.status().message()));
}

/// Keeps the new stream only if `start` succeeds. Nothing can fail after that, as the peer may have heard of
/// the stream, and would take its end for a death.
template <typename Start>
Status StreamLink::add_stream(Peer peer, const Contact& contact, Start start) {
  set_.prepare_to_report();
  std::multimap<Peer, Stream*> entry{{peer, nullptr}};
  const auto forget = [&](Stream* stream) { set_.remove(*stream); };
  std::unique_ptr<Stream, decltype(forget)> stream(&set_.add(contact), forget);
  stream->peer = peer;
  if (Status started = start(*stream); !started) return started;
  entry.begin()->second = stream.release();
  streams_.merge(entry);
  dormant_ = false;
  return {};
}

Result<Link::Route> StreamLink::dial(Peer peer, const Contact& contact, std::uint8_t links,
                                     std::string_view remark) {
  if (Status shared = set_.host.check_key(contact); !shared) return shared;
  std::vector<net::Candidate> candidates = candidates_for(contact);
  if (candidates.empty()) return unsuited(net::no_candidate);
  Route route{nullptr, fmt::format("dialling {}:{}{}", candidates[0].ip.to_string(), contact.port, remark)};
  if (count_free_descriptors(1) == 0) park_idlest(SystemClock().now());
  const Status added = add_stream(peer, contact, [&](Stream& stream) {
    Status dialling = stream.dial(std::move(candidates), links, inquiries_.take_conversation(contact));
    route.connection = &stream.use_writer(contact);
    route.name = stream.name();
    return dialling;
  });
  if (!added) return added;
  (void)set_.service.start();
  return route;
}

void StreamLink::accept_pending() {
  const std::lock_guard lock(set_.service);
  set_.accept();
  greet_callers();
  introduce_news();
}

void StreamLink::introduce_news() {
  for (Stream* stream : set_.news()) introduce(*stream);
}

void StreamLink::greet_callers() {
  set_.callers.remove_if([&](const net::Caller& caller) { return greet(caller); });
}

/// False if there is no memory for it now. Its frames may be waiting, so it must not be dropped for that.
bool StreamLink::greet(const net::Caller& caller) try {
  const Hello& hello = caller.hello;
  if (hello.kind == Hello::Kind::inquiry) {
    answer_inquiry(caller);
    return true;
  }
  if (hello.kind == Hello::Kind::farewell) {
    introduce_news();
    for (const auto& [peer, stream] : streams_) {
      if (stream->contact().incarnation == hello.from.incarnation) stream->note_peer_leaving();
    }
    return true;
  }
  if (Stream* known = set_.find_named(hello); known != nullptr || hello.kind == Hello::Kind::resume) {
    // This side may have yet to read the answer to its own dial.
    if (known != nullptr && known->tcp() == nullptr && !known->ended()) return false;
    if (known == nullptr || !introduce(*known) || !known->resume(caller))
      turn_away(caller, Hello::Fault::given_up);
    return true;
  }
  const bool welcome = set_.host.settings.allows(Contact::has_tcp) && hello.kind == Hello::Kind::greeting;
  const std::optional<Peer> peer = welcome ? sink_->on_hello(hello.from) : std::nullopt;
  const auto answer = [&](Stream& stream) {
    stream.answer(caller);
    return Status();
  };
  // A firewall may let only the peer dial, so its connection takes the place of one that is getting nowhere.
  // A dial that has sent its hello cannot be dropped, though, since the peer may have chosen to write to it.
  if (!peer) {
    turn_away(caller, Hello::Fault::given_up);
  } else if (Stream* ours = find_stream(*peer, [](const Stream& each) { return each.unheard(); })) {
    (void)answer(*ours);
  } else {
    (void)add_stream(*peer, hello.from, answer);
  }
  return true;
} catch (const std::bad_alloc&) {
  return false;
}

void StreamLink::answer_inquiry(const net::Caller& caller) {
  if (!answers_inquiries_) return turn_away(caller, Hello::Fault::no_inquiries);
  // The answer is the address, which is all that a caller needs where there is no key. Such a server is at a
  // loopback address.
  const Host& host = set_.host;
  if (host.settings.key.empty() && !host.settings.listen_without_key) {
    const net::PeerUser user = net::user_of_peer(caller.conversation->socket().fd());
    if (user == net::PeerUser::other) return turn_away(caller, Hello::Fault::other_user);
    if (user == net::PeerUser::ask_again) return;  // A client does so when its connection ends.
  }
  set_.acceptor.await_greeting(caller);
  caller.conversation->say_last({host.self.answer_to(caller.hello.from.incarnation)});
}

void StreamLink::turn_away(const net::Caller& caller, Hello::Fault why) {
  set_.host.log.info("turned away {}: {}", caller.hello.from.location(), caller.hello.explain(why).message());
  net::refuse(caller, why);
}

/// Tells the engine of a peer whose wire-up the service thread has answered. Returns whether the engine knows
/// whose stream it is.
bool StreamLink::introduce(Stream& stream) try {
  if (!stream.take_hello()) return stream.peer != any_peer;
  set_.prepare_to_report();
  const std::optional<Peer> peer = sink_->on_hello(stream.contact());
  if (peer && stream.peer == any_peer) {
    streams_.emplace(*peer, &stream);
    stream.peer = *peer;
  }
  return stream.peer != any_peer;
} catch (const std::bad_alloc&) {
  return stream.peer != any_peer;
}

/// Tells the peer that this endpoint's close has timed out. A control channel can say so. On a TCP path the
/// word would be stuck behind what the peer has not read, so it takes a new connection.
void StreamLink::say_farewell(Peer peer) try {
  for (const auto& [same, stream] : streams_of(peer)) stream->note_leaving();
  const Stream* stuck = find_stream(peer, [](Stream& each) { return !each.writer().drained(); });
  if (stuck == nullptr ||
      find_stream(peer, [](const Stream& each) { return each.tcp_path() != nullptr; }) == nullptr)
    return;
  std::vector<net::Candidate> candidates = candidates_for(stuck->contact());
  if (candidates.empty()) return;
  std::vector<std::shared_ptr<net::Conversation>> connections;
  for (const auto& [same, stream] : streams_of(peer)) {
    if (stream->tcp() != nullptr)
      std::ranges::copy(stream->tcp()->rails().conversations(), std::back_inserter(connections));
  }
  farewells_.add({set_.host.self, stuck->contact(), std::move(candidates), forever, {Hello::Kind::farewell}},
                 std::move(connections));
} catch (const std::bad_alloc&) {
  // The peer sees only that its connection has ended.
}

}  // namespace sennit::detail::stream
