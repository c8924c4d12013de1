// How the TCP link meets its peers: listening, dialling, and checking who is there.

#include <fmt/format.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include <bit>

#include "link/tcp/tcp_link.hpp"

namespace sennit::detail::tcp {
namespace {

constexpr std::size_t scratch_size = 128 << 10;
constexpr std::size_t max_strangers = 1024;

void log_failed_dial(Log& log, Peer peer, const Status& failure) {
  log.say(failure == Errc::peer_died ? LogLevel::info : LogLevel::warn, "cannot connect to peer {}: {}",
          static_cast<std::uint32_t>(peer), failure.message());
}

}  // namespace

Result<std::unique_ptr<Link>> TcpLink::open(const Host& host) {
  auto link = std::make_unique<TcpLink>(host);
  if (host.settings.tcp || host.listen) {
    if (Status listening = link->listen(); !listening) return listening;
  }
  return std::unique_ptr<Link>(std::move(link));
}

Status TcpLink::listen() {
  const Settings& settings = host_.settings;
  const Contact fixed = host_.listen.value_or(Contact{});
  const Ip& ip = fixed.ips[0];
  answers_inquiries_ =
      host_.listen && (ip.is_loopback() || !settings.key.empty() || settings.listen_without_key);
  if (fixed.port != 0 && !answers_inquiries_) {
    return {Errc::invalid_argument,
            fmt::format("anyone who can reach {} could use this endpoint; set SENNIT_KEY on it and its "
                        "clients, or listen at 127.0.0.1, or set SENNIT_LISTEN_WITHOUT_KEY=on",
                        fixed.location())};
  }
  Result<std::vector<Interface>> interfaces = list_interfaces();
  if (!interfaces) return interfaces.status();
  interfaces_ = std::move(*interfaces);
  const Result<std::array<Ip, 2>> offered = choose_offered(interfaces_, settings.interfaces);
  if (!offered) return offered.status();

  auto [port, last] = fixed.port != 0 ? std::array{fixed.port, fixed.port} : settings.ports;
  Fd socket = listen_at(ip, port, last);
  if (const int error = errno; !socket) {
    if (error != EADDRINUSE || last == 0 || fixed.port != 0)
      return system_failure(host_.listen ? "listen at " + fixed.location() : "listen at a TCP port", error);
    return {Errc::no_resources,
            fmt::format("every port in SENNIT_PORTS={}-{} is in use; allow one for each endpoint on a host",
                        settings.ports[0], last)};
  }
  if (Status listening = listener_.listen(std::move(socket)); !listening) return listening;

  Contact& self = host_.self.contact;
  if (settings.tcp) self.offers |= Contact::offers_tcp;
  self.port = port;
  self.ips = !settings.advertised[0].empty() ? settings.advertised : *offered;
  if (!ip.empty()) {
    self.offers |= Contact::bound;
    self.ips = {ip, settings.advertised[0]};
  }
  return {};
}

bool TcpLink::look_up(Peer peer, const Contact& port) {
  std::vector<Candidate> candidates = choose_candidates(interfaces_, port, false);
  if (candidates.empty()) return false;
  inquiries_.add(peer, port, std::move(candidates));
  dormant_ = false;
  return true;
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
  if (!host_.settings.tcp) return Status(Errc::peer_unreachable, "SENNIT_LINKS leaves it out");
  if ((contact.offers & Contact::offers_tcp) == 0) {
    return Status(Errc::peer_unreachable, "the peer does not offer it (see its SENNIT_LINKS)");
  }
  if (Status shared = host_.check_key(contact); !shared) return shared;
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
      choose_candidates(interfaces_, contact, contact.place == host_.self.contact.place);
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
    log_failed_dial(host_.log, outlet.peer(), failure);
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
  // A whole backlog, but not an endless stream.
  for (int count = 0; count < SOMAXCONN; ++count) {
    Fd accepted = listener_.accept();
    if (!accepted) break;
    auto socket = std::make_shared<Socket>(std::move(accepted), host_.settings.unreachable_timeout);
    if (Stream* stranger = add_stream(strangers_, std::move(socket), Stream::State::stranger))
      greet(*stranger);
    if (strangers_.size() > max_strangers) forget_ended_strangers();
    if (strangers_.size() > max_strangers) {
      Stream& oldest = strangers_.front();
      greet(oldest);
      if (oldest.state == Stream::State::stranger) turn_away(oldest, Hello::Fault::foreign);
    }
  }
  for (auto next = strangers_.begin(); next != strangers_.end();) {
    if (Stream& stranger = *next++; stranger.state == Stream::State::stranger) greet(stranger);
  }
}

void TcpLink::greet(Stream& stranger) try {
  const HelloReader::State state = stranger.greeting.read(*stranger.socket);
  if (state == HelloReader::State::incomplete) return;
  if (state == HelloReader::State::ended) return turn_away(stranger, Hello::Fault::foreign);
  const Hello& hello = stranger.greeting.hello();
  if (const Hello::Fault fault = host_.self.check(hello); fault != Hello::Fault::none)
    return turn_away(stranger, fault);
  const Hello answer = host_.self.answer_to(hello.from.incarnation);
  if (hello.kind == Hello::Kind::inquiry) {
    if (!answers_inquiries_) return turn_away(stranger, Hello::Fault::no_inquiries);
    stranger.socket->write(bytes_of(answer));
    return retire(stranger);
  }
  const std::optional<Peer> peer = host_.settings.tcp ? sink_->on_hello(hello.from) : std::nullopt;
  if (!peer) return turn_away(stranger, Hello::Fault::given_up);

  Remote& from = remote(*peer);
  from.streams.splice(from.streams.end(), strangers_,
                      std::ranges::find(strangers_, &stranger, [](Stream& each) { return &each; }));
  stranger.peer = *peer;
  stranger.state = Stream::State::open;
  stranger.on_ready(0);
  // This fails if the peer has sent everything and left, which the reading will find out.
  stranger.socket->write(bytes_of(answer));

  // A firewall may let only the peer dial. A dial that has sent its hello cannot be dropped, though, since
  // the peer may have chosen to write to it.
  const std::lock_guard lock(flusher_.mutex());
  if (Outlet* outlet = from.outlet.get();
      outlet != nullptr && outlet->dial && outlet->dial->state() == Dial::State::connecting) {
    outlet->dial.reset();
    outlet->attach(stranger.socket);
  }
} catch (const std::bad_alloc&) {
  retire(stranger);
}

void TcpLink::turn_away(Stream& stranger, Hello::Fault why) {
  host_.log.info("turned away a TCP connection ({} so far): {}", ++turned_away_,
                 stranger.greeting.hello().explain(why).message());
  if (why != Hello::Fault::foreign)
    stranger.socket->write(bytes_of(Hello{.kind = Hello::Kind::refusal, .fault = why}));
  retire(stranger);
}

Time TcpLink::expire_strangers(Time now) {
  Time next = never;
  for (auto each = strangers_.begin(); each != strangers_.end();) {
    Stream& stranger = *each++;
    stranger.deadline = std::min(stranger.deadline, after(now, host_.settings.unreachable_timeout));
    if (stranger.state == Stream::State::stranger && now >= stranger.deadline) greet(stranger);
    if (stranger.state != Stream::State::stranger) continue;
    if (now >= stranger.deadline) turn_away(stranger, Hello::Fault::foreign);
    next = std::min(next, stranger.deadline);
  }
  forget_ended_strangers();
  return next;
}

void TcpLink::forget_ended_strangers() {
  strangers_.remove_if([](const Stream& stranger) { return stranger.state == Stream::State::ended; });
}

}  // namespace sennit::detail::tcp
