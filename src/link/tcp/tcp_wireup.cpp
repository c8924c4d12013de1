// How the TCP link meets its peers: dialling, answering, and checking who is there.

#include <fmt/format.h>
#include <bit>

#include "link/net/peer_user.hpp"
#include "link/tcp/tcp_link.hpp"

namespace sennit::detail::tcp {
namespace {

constexpr std::size_t scratch_size = 128 << 10;

void log_failed_dial(Log& log, Peer peer, const Status& failure) {
  log.say(failure == Errc::peer_died ? LogLevel::info : LogLevel::warn, "cannot connect to peer {}: {}",
          static_cast<std::uint32_t>(peer), failure.message());
}

}  // namespace

Result<std::unique_ptr<Link>> TcpLink::open(const Host& host, Port port, const EntranceMaker& shared) {
  auto link = std::make_unique<TcpLink>(host);
  link->interfaces_ = std::move(port.interfaces);
  link->answers_inquiries_ = port.answers_inquiries;
  if (shared) {
    Result<std::unique_ptr<Entrance>> entrance = shared(link->dormant_);
    if (!entrance) return entrance.status();
    link->entrance_ = std::move(*entrance);
  } else {
    auto acceptor = std::make_unique<Acceptor>(host, link->dormant_);
    if (Status listening = acceptor->listen(std::move(port.socket)); !listening) return listening;
    link->entrance_ = std::move(acceptor);
  }
  if (host.settings.tcp) host.self.contact.links |= Contact::has_tcp;
  return std::unique_ptr<Link>(std::move(link));
}

bool TcpLink::look_up(Peer peer, const Contact& port) {
  std::vector<Candidate> candidates = choose_candidates(interfaces_, host_.self.contact, port);
  if (candidates.empty()) return false;
  inquiries_.add(peer, port, std::move(candidates));
  dormant_ = false;
  return true;
}

TcpLink::Remote& TcpLink::remote(Peer peer, const Contact& contact) {
  scratch_.resize(scratch_size);
  dormant_ = false;
  Remote& remote = remotes_[peer];
  // The first may be a route that was found through a port, which is better than what the peer offers.
  if (remote.contact.names_port()) remote.contact = contact;
  return remote;
}

TcpLink::Stream& TcpLink::add_stream(std::list<Stream>& streams, std::shared_ptr<Socket> socket,
                                     Stream::State state) {
  // The reactor's handlers cannot report a failed allocation, so the room is made here.
  for (auto* list : {&ready_, &draining_}) list->reserve(std::bit_ceil(streams_ + 1));
  Stream& stream = streams.emplace_back(*this, std::move(socket), state);
  watch(stream);
  ++streams_;
  urgency_ = std::max(urgency_, Urgency::often);
  return stream;
}

Result<Link::Route> TcpLink::connect(Peer peer, const Contact& contact) {
  if (!host_.settings.tcp) return Status(Errc::peer_unreachable, "SENNIT_LINKS leaves it out");
  if ((contact.links & Contact::has_tcp) == 0) {
    return Status(Errc::peer_unreachable, "the peer does not offer it (see its SENNIT_LINKS)");
  }
  if (Status shared = host_.check_key(contact); !shared) return shared;
  Remote& to = remote(peer, contact);
  flusher_.prepare(remotes_.size());
  auto outlet = std::make_unique<Outlet>(flusher_, peer);
  const auto theirs = std::ranges::find(to.streams, Stream::State::open, &Stream::state);
  if (theirs != to.streams.end()) {
    outlet->attach(theirs->socket);
    to.outlet = std::move(outlet);
    return Route{to.outlet.get(), "it has connected to this endpoint"};
  }

  std::vector<Candidate> candidates = choose_candidates(interfaces_, host_.self.contact, contact);
  if (candidates.empty()) return Status(Errc::peer_unreachable, std::string(no_candidate));
  std::string reason = fmt::format("dialling {}:{}", candidates[0].ip.to_string(), contact.port);
  outlet->dial.emplace(host_.self, contact, std::move(candidates), host_.settings.unreachable_timeout);
  outlet->push(SystemClock().now());
  if (outlet->dial->state() == Dial::State::failed) return outlet->dial->failure();

  to.outlet = std::move(outlet);
  const std::lock_guard lock(flusher_.mutex());
  try {
    finish_dial(*to.outlet);
  } catch (const std::bad_alloc&) {
    // The peer may have the hello, and would take the end of this connection for a death. A tick finishes it.
  }
  if (to.outlet->dial) flusher_.enlist(*to.outlet);
  return Route{to.outlet.get(), std::move(reason)};
}

void TcpLink::finish_dial(Outlet& outlet) {
  const Dial& dial = *outlet.dial;
  if (dial.state() == Dial::State::failed) {
    const Status failure = dial.failure();
    log_failed_dial(host_.log, outlet.peer(), failure);
    sink_->on_gone(outlet.peer(), failure.code());
  } else if (outlet.socket() == nullptr) {
    return;
  } else {
    Stream& stream =
        add_stream(remotes_.at(outlet.peer()).streams, outlet.socket(),
                   dial.state() == Dial::State::answered ? Stream::State::open : Stream::State::unanswered);
    stream.peer = outlet.peer();
    stream.dialled = dial.peer();
  }
  outlet.dial.reset();
}

void TcpLink::check_answer(Stream& stream) {
  const HelloReader::State answer = stream.greeting.read(*stream.socket);
  if (answer == HelloReader::State::incomplete) return;
  Errc fate = fate_of(stream.socket->error());
  if (answer == HelloReader::State::whole) {
    const Hello& hello = stream.greeting.hello();
    const Status checked = hello.explain(host_.self.check_answer(hello, stream.dialled));
    if (checked) {
      stream.state = Stream::State::open;
      return;
    }
    fate = checked.code();
    log_failed_dial(host_.log, stream.peer, checked);
  }
  {
    const std::lock_guard lock(flusher_.mutex());
    remotes_.at(stream.peer).outlet->disown();
  }
  end(stream, fate);
}

void TcpLink::accept_pending() {
  callers_.splice(callers_.end(), entrance_->admit());
  callers_.remove_if([&](const Caller& caller) { return greet(caller); });
}

void TcpLink::answer_inquiry(const Caller& caller) {
  if (!answers_inquiries_) return turn_away(caller, Hello::Fault::no_inquiries);
  // The answer is the address, which is all that a caller needs where there is no key. Such a server is at a
  // loopback address.
  if (host_.settings.key.empty() && !host_.settings.listen_without_key) {
    const PeerUser user = user_of_peer(caller.socket->fd());
    if (user == PeerUser::other) return turn_away(caller, Hello::Fault::other_user);
    if (user == PeerUser::ask_again) return;  // A client does so when its connection ends.
  }
  caller.socket->write_last(bytes_of(host_.self.answer_to(caller.hello.from.incarnation)));
}

/// False if there is no memory for it now. Its frames may be waiting, so it must not be dropped for that.
bool TcpLink::greet(const Caller& caller) try {
  const Hello& hello = caller.hello;
  if (hello.kind == Hello::Kind::inquiry) {
    answer_inquiry(caller);
    return true;
  }
  if (hello.kind == Hello::Kind::farewell) {
    for (auto& [peer, remote] : remotes_)
      remote.said_farewell |= remote.contact.incarnation == hello.from.incarnation;
    return true;
  }
  const bool welcome = host_.settings.tcp && hello.kind == Hello::Kind::greeting;
  const std::optional<Peer> peer = welcome ? sink_->on_hello(hello.from) : std::nullopt;
  if (!peer) {
    turn_away(caller, Hello::Fault::given_up);
    return true;
  }

  Remote& from = remote(*peer, hello.from);
  Stream& stream = add_stream(from.streams, caller.socket, Stream::State::open);
  stream.peer = *peer;
  stream.on_ready(0);
  caller.socket->introduce(host_.self.answer_to(hello.from.incarnation));
  // This fails too if the peer has sent everything and left, which the reading will find out.
  if (!caller.socket->write_hello()) retrying_ = stream.needs_retry = true;

  // A firewall may let only the peer dial. A dial that has sent its hello cannot be dropped, though, since
  // the peer may have chosen to write to it.
  const std::lock_guard lock(flusher_.mutex());
  if (Outlet* outlet = from.outlet.get();
      outlet != nullptr && outlet->dial && outlet->dial->state() == Dial::State::connecting) {
    outlet->dial.reset();
    outlet->attach(caller.socket);
  }
  return true;
} catch (const std::bad_alloc&) {
  dormant_ = false;
  return false;
}

void TcpLink::say_farewell(Remote& remote) try {
  if (remote.outlet == nullptr || remote.streams.empty() || remote.outlet->drained()) return;
  std::vector<Candidate> candidates = choose_candidates(interfaces_, host_.self.contact, remote.contact);
  if (candidates.empty()) return;
  std::vector<std::shared_ptr<Socket>> connections;
  for (const Stream& stream : remote.streams) connections.push_back(stream.socket);
  farewells_.add({host_.self, remote.contact, std::move(candidates), forever, Hello::Kind::farewell},
                 std::move(connections));
} catch (const std::bad_alloc&) {
  // The peer sees only that its connection has ended.
}

bool TcpLink::said_farewell(Peer peer) {
  try {
    accept_pending();
  } catch (const std::bad_alloc&) {
    // Those who are waiting still are.
  }
  return remotes_.at(peer).said_farewell;
}

void TcpLink::turn_away(const Caller& caller, Hello::Fault why) {
  host_.log.info("turned away {}: {}", caller.hello.from.location(), caller.hello.explain(why).message());
  refuse(caller, why);
}

}  // namespace sennit::detail::tcp
