// How the TCP link meets its peers: listening, dialling, and checking who is there.

#include <fmt/format.h>
#include <sys/epoll.h>

#include <bit>

#include "link/tcp/tcp_link.hpp"

namespace sennit::detail::tcp {
namespace {

constexpr std::size_t scratch_size = 128 << 10;
constexpr std::size_t max_strangers = 1024;

}  // namespace

Result<std::unique_ptr<Link>> TcpLink::open(const Host& host) {
  Result<std::vector<Interface>> interfaces = list_interfaces();
  if (!interfaces) return interfaces.status();
  const Result<std::array<Ip, 2>> offered = choose_offered(*interfaces, host.settings.interfaces);
  if (!offered) return offered.status();
  std::uint16_t port = 0;
  Result<Fd> socket = bind_any(port);
  if (!socket) return socket.status();
  auto link = std::make_unique<TcpLink>(host, std::move(*interfaces));
  if (Status listening = link->listener_.listen(std::move(*socket)); !listening) return listening;
  host.self.offers |= Contact::offers_tcp;
  host.self.port = port;
  host.self.ips = *offered;
  return std::unique_ptr<Link>(std::move(link));
}

TcpLink::Remote& TcpLink::remote(Peer peer) {
  scratch_.resize(scratch_size);
  dormant_ = false;
  return remotes_[peer];
}

TcpLink::Stream* TcpLink::add_stream(std::list<Stream>& streams, std::shared_ptr<Socket> socket,
                                     Stream::State state) {
  // The reactor's handlers cannot report a failed allocation, so the room is made here.
  for (auto* list : {&ready_, &draining_}) list->reserve(std::bit_ceil(streams_ + 1));
  Stream& stream = streams.emplace_back(*this, std::move(socket), state);
  if (!host_.reactor.watch(stream.socket->fd(), EPOLLIN, stream)) {
    streams.pop_back();
    return nullptr;
  }
  ++streams_;
  urgency_ = std::max(urgency_, Urgency::often);
  return &stream;
}

Result<Link::Route> TcpLink::connect(Peer peer, const Contact& contact) {
  if ((contact.offers & Contact::offers_tcp) == 0) {
    return Status(Errc::peer_unreachable, "the peer does not offer it (see its SENNIT_LINKS)");
  }
  Remote& to = remote(peer);
  flusher_.prepare(remotes_.size());
  auto outlet = std::make_unique<Outlet>(flusher_, peer);
  const auto theirs = std::ranges::find(to.streams, Stream::State::open, &Stream::state);
  if (theirs != to.streams.end()) {
    outlet->attach(theirs->socket);
    to.outlet = std::move(outlet);
    return Route{to.outlet.get(), "it has connected to this endpoint"};
  }

  std::vector<Candidate> candidates =
      choose_candidates(interfaces_, contact, contact.place == host_.self.place);
  if (candidates.empty()) {
    return Status(
        Errc::peer_unreachable,
        "it offers no address that leads away from here (see its interfaces and SENNIT_INTERFACES)");
  }
  std::string reason = fmt::format("dialling {}:{}", candidates[0].ip.to_string(), contact.port);
  outlet->dial.emplace(host_.self, contact, std::move(candidates), host_.settings.unreachable_timeout);
  outlet->push(SystemClock().now());
  if (outlet->dial->state() == Dial::State::failed) return outlet->dial->failure();

  to.outlet = std::move(outlet);
  const std::lock_guard lock(flusher_.mutex());
  finish_dial(*to.outlet);
  if (to.outlet->dial) flusher_.enlist(*to.outlet);
  return Route{to.outlet.get(), std::move(reason)};
}

void TcpLink::finish_dial(Outlet& outlet) {
  const Dial& dial = *outlet.dial;
  if (dial.state() == Dial::State::failed) {
    const Status failure = dial.failure();
    host_.log.say(failure == Errc::peer_died ? LogLevel::info : LogLevel::warn,
                  "cannot connect to peer {}: {}", static_cast<std::uint32_t>(outlet.peer()),
                  failure.message());
    sink_->on_gone(outlet.peer(), failure.code());
  } else if (outlet.socket() == nullptr) {
    return;
  } else if (Stream* stream = add_stream(
                 remotes_.at(outlet.peer()).streams, outlet.socket(),
                 dial.state() == Dial::State::answered ? Stream::State::open : Stream::State::unanswered)) {
    stream->peer = outlet.peer();
    stream->dialled = dial.peer();
  } else {
    sink_->on_gone(outlet.peer(), Errc::no_resources);
  }
  outlet.dial.reset();
}

void TcpLink::check_answer(Stream& stream) {
  const HelloReader::State answer = stream.greeting.read(*stream.socket);
  if (answer == HelloReader::State::incomplete) return;
  if (answer == HelloReader::State::whole &&
      stream.greeting.hello().answers(host_.self.incarnation, stream.dialled)) {
    stream.state = Stream::State::open;
    return;
  }
  {
    const std::lock_guard lock(flusher_.mutex());
    remotes_.at(stream.peer).outlet->disown();
  }
  end(stream, fate_of(stream.socket->error()));
}

void TcpLink::accept_pending() {
  while (Fd accepted = listener_.accept()) {
    auto socket = std::make_shared<Socket>(std::move(accepted), host_.settings.unreachable_timeout);
    if (Stream* stranger = add_stream(strangers_, std::move(socket), Stream::State::stranger))
      greet(*stranger);
    if (strangers_.size() > max_strangers) {
      retire(strangers_.front());
      strangers_.pop_front();
    }
  }
  for (auto next = strangers_.begin(); next != strangers_.end();) {
    if (Stream& stranger = *next++; stranger.state == Stream::State::stranger) greet(stranger);
  }
}

void TcpLink::greet(Stream& stranger) {
  const HelloReader::State state = stranger.greeting.read(*stranger.socket);
  if (state == HelloReader::State::incomplete) return;
  if (state == HelloReader::State::ended) return retire(stranger);
  const Hello& hello = stranger.greeting.hello();
  if (const Status checked = hello.check(host_.self.incarnation); !checked)
    return turn_away(stranger, checked.message());
  const std::optional<Peer> peer = sink_->on_hello(hello.from);
  if (!peer) return turn_away(stranger, "its peer has been given up");

  Remote& from = remote(*peer);
  from.streams.splice(from.streams.end(), strangers_,
                      std::ranges::find(strangers_, &stranger, [](Stream& each) { return &each; }));
  stranger.peer = *peer;
  stranger.state = Stream::State::open;
  stranger.on_ready(0);
  // This fails if the peer has sent everything and left, which the reading will find out.
  stranger.socket->write(bytes_of(Hello::make(host_.self, hello.from.incarnation)));

  // A firewall may let only the peer dial. A dial that has sent its hello cannot be dropped, though, since
  // the peer may have chosen to write to it.
  const std::lock_guard lock(flusher_.mutex());
  if (Outlet* outlet = from.outlet.get();
      outlet != nullptr && outlet->dial && outlet->dial->state() == Dial::State::connecting) {
    outlet->dial.reset();
    outlet->attach(stranger.socket);
  }
}

void TcpLink::turn_away(Stream& stranger, std::string_view why) {
  host_.log.info("turned away a TCP connection: {}", why);
  retire(stranger);
}

Time TcpLink::expire_strangers(Time now) {
  Time next = never;
  for (auto each = strangers_.begin(); each != strangers_.end();) {
    Stream& stranger = *each++;
    stranger.deadline = std::min(stranger.deadline, after(now, host_.settings.unreachable_timeout));
    if (stranger.state == Stream::State::stranger && now >= stranger.deadline) greet(stranger);
    if (stranger.state != Stream::State::stranger) continue;
    if (now >= stranger.deadline) turn_away(stranger, "it sent no hello");
    next = std::min(next, stranger.deadline);
  }
  strangers_.remove_if([](const Stream& stranger) { return stranger.state == Stream::State::ended; });
  return next;
}

}  // namespace sennit::detail::tcp
