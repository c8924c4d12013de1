// How the two ends of a stream agree on a path. If TCP is all that they have in common, there is nothing to
// agree on. Otherwise the dialler proposes its best transport, the other side accepts or declines, and the
// dialler settles on it once a probe has been acknowledged. If not, it proposes the next.

#include "link/stream/stream_set.hpp"

namespace sennit::detail::stream {
namespace {

std::uint8_t best_of(std::uint8_t links) {
  std::uint8_t best = 0;
  while (best < tcp_transport && (transport_kinds[best].bit & links) == 0) ++best;
  return best;
}

}  // namespace

Status Stream::dial(std::vector<net::Candidate> candidates, std::uint8_t links) {
  const Host& host = set_.host;
  transport_ = best_of(untried_ = links);
  dial_.emplace(host.self, contact_, std::move(candidates), host.settings.unreachable_timeout,
                transport_ == tcp_transport ? Hello::Kind::greeting : Hello::Kind::wireup);
  if (dial_->advance(SystemClock().now()) == net::Dial::State::failed) return dial_->failure();
  state_ = State::dialling;
  dialled_ = true;
  advance();  // A connection within this host is made already, and can take the first frame at once.
  schedule();
  return {};
}

Time Stream::advance_dial() {
  using enum net::Dial::State;
  const Time now = SystemClock().now();
  const net::Dial::State state = now >= dial_->due() ? dial_->advance(now) : dial_->state();
  if (state == failed) {
    const Status failure = dial_->failure();
    net::log_failed_dial(set_.host.log, peer, failure);
    end(failure.code());
  } else if (state != connected && state != answered) {
    return dial_->due();
  } else if (transport_ == tcp_transport) {
    open_tcp(dial_->socket(), state == connected ? std::optional(contact_.incarnation) : std::nullopt);
  } else {
    open_control(dial_->socket());
    propose_next();
  }
  return never;
}

void Stream::answer(std::shared_ptr<net::Socket> socket, Hello::Kind kind) {
  socket->introduce(set_.host.self.answer_to(contact_.incarnation));
  if (kind == Hello::Kind::greeting) {
    open_tcp(std::move(socket));
    advance();
  } else {
    open_control(std::move(socket));
    state_ = State::answering;
    hello_untold_ = true;
    transport_ = best_of(contact_.links & set_.host.self.contact.links);
    request_report();
  }
  dialled_ = false;
  schedule();
}

void Stream::open_control(std::shared_ptr<net::Socket> socket) {
  socket_ = std::move(socket);
  control_.emplace(set_.control_reactor(), static_cast<ControlChannel::Listener&>(*this), *socket_);
  dial_.reset();
}

void Stream::open_tcp(std::shared_ptr<net::Socket> socket, std::optional<Incarnation> dialled) {
  auto path = std::make_unique<tcp::TcpPath>(
      static_cast<Path::Owner&>(*this), static_cast<tcp::TcpPath::Reader&>(*this), set_.tcp, socket, dialled);
  tcp_path_ = path.get();
  path_ = std::move(path);
  control_.reset();
  dial_.reset();
  socket_ = std::move(socket);
  transport_ = tcp_transport;
  settle(0);
}

void Stream::settle(std::size_t probe_written) {
  state_ = State::open;
  writer_.attach(*path_, probe_written);
  request_report();
  if (tcp_path_ == nullptr)
    set_.host.log.info("{} has proved to be within reach of {}{}", contact_.location(), name(), passed_over_);
  passed_over_ = {};
}

/// False if the message is out of turn.
bool Stream::on_wireup(const ControlHeader& header, Bytes body) {
  using Kind = ControlHeader::Kind;
  if (state_ == State::answering && header.kind == Kind::propose) {
    on_proposal(header.transport, body);
  } else if (state_ == State::answering && header.kind == Kind::settle && path_ != nullptr) {
    settle(0);
  } else if (state_ == State::answering && header.kind == Kind::use_tcp &&
             set_.host.settings.allows(Contact::has_tcp)) {
    switch_to_tcp();
  } else if (state_ == State::proposing && header.kind == Kind::accept) {
    const Status connected = path_->connect(body);
    connected ? void(state_ = State::probing) : give_up_transport(connected.message());
  } else if (state_ == State::proposing && header.kind == Kind::decline) {
    const std::string_view reason(reinterpret_cast<const char*>(body.data()), body.size());
    give_up_transport(fmt::format("the peer says {:?}", reason));
  } else {
    return state_ == State::switching && header.kind == Kind::use_tcp;
  }
  return true;
}

Status Stream::open_path(std::uint8_t transport) {
  path_.reset();
  if (transport >= set_.nics.size() || set_.nics[transport] == nullptr)
    return {Errc::peer_unreachable, "it is not among this endpoint's links"};
  transport_ = transport;
  Result<std::unique_ptr<Path>> path = set_.nics[transport]->open_path(*this);
  if (!path) return path.status();
  path_ = std::move(*path);
  probe_left_ = probe_size;
  stalled_ = {};
  progress_seen_ = 0;
  return {};
}

void Stream::propose_next() {
  const std::uint8_t transport = best_of(untried_);
  if (transport == tcp_transport) return switch_to_tcp();
  untried_ &= static_cast<std::uint8_t>(~transport_kinds[transport].bit);
  state_ = State::proposing;
  const Status opened = open_path(transport);
  opened ? say(ControlHeader::Kind::propose, path_->local_address()) : give_up_transport(opened.message());
}

void Stream::give_up_transport(std::string_view why) {
  passed_over_ += fmt::format("; not {}, as {}", name(), why);
  if (untried_ != 0) return propose_next();
  set_.host.log.warn("no link reaches {}{}", contact_.location(), passed_over_);
  end(Errc::peer_unreachable);
}

void Stream::on_proposal(std::uint8_t transport, Bytes address) {
  Status status = open_path(transport);
  if (status) status = path_->connect(address);
  if (status) return say(ControlHeader::Kind::accept, path_->local_address());
  path_.reset();
  say(ControlHeader::Kind::decline, std::as_bytes(std::span(status.message())));
}

void Stream::probe() {
  static constexpr std::array<std::byte, probe_size> zeros{};
  if (probe_left_ > 0) {
    probe_left_ -= path_->write(std::array{Bytes(zeros).first(probe_left_)});
    path_->seek_confirmation(false);
  }
  if (path_->confirmed() < probe_size) return;
  say(ControlHeader::Kind::settle);
  settle(probe_size);
}

void Stream::switch_to_tcp() {
  path_.reset();
  state_ = State::switching;
  say(ControlHeader::Kind::use_tcp);
  if (set_.hosts_without_rdma.insert(contact_.place).second && dialled_)
    set_.host.log.warn("{} falls back to tcp{}. Mend that, or leave those links out of SENNIT_LINKS",
                       contact_.location(), passed_over_);
}

}  // namespace sennit::detail::stream
