// How the two ends of a stream agree on a path. If TCP is all that they have in common, there is nothing to
// agree on. Otherwise the dialler proposes its best transport, the other side accepts or declines, and the
// dialler settles on it once a probe has been acknowledged. If not, it proposes the next.

#include "link/stream/stream_set.hpp"

namespace sennit::detail::stream {
namespace {

std::uint8_t best_of(std::uint8_t links) {
  // An endpoint has ofi only if its user has named a provider.
  if ((links & Contact::has_ofi) != 0) links = Contact::has_ofi;
  std::uint8_t best = 0;
  while (best < tcp_transport && (transport_kinds[best].bit & links) == 0) ++best;
  return best;
}

}  // namespace

Status Stream::dial(std::vector<net::Candidate> candidates, std::uint8_t links,
                    std::shared_ptr<net::Conversation> made) {
  const Host& host = set_.host;
  transport_ = best_of(untried_ = links);
  id_ = set_.next_id(contact_);
  dial_.emplace(
      host.self, contact_, std::move(candidates), host.settings.unreachable_timeout,
      net::Dial::Purpose{transport_ == tcp_transport ? Hello::Kind::greeting : Hello::Kind::wireup, id_});
  if (made != nullptr) dial_->reuse(std::move(made));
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
  } else {
    open_carrier({dial_->conversation(),
                  transport_ == tcp_transport ? Hello::Kind::greeting : Hello::Kind::wireup, id_,
                  dial_->candidate(), state == answered ? &dial_->answer() : nullptr});
    if (control_) propose_next();
  }
  return never;
}

void Stream::answer(const net::Caller& caller) {
  open_carrier({.conversation = caller.conversation,
                .kind = caller.hello.kind,
                .id = caller.hello.stream,
                .source = caller.source});
  dialled_ = false;
  if (control_) {
    state_ = State::answering;
    hello_untold_ = true;
    transport_ = best_of(contact_.links & set_.host.self.contact.links);
    request_report();
  }
  advance();
  schedule();
}

bool Stream::resume(const net::Caller& caller) {
  if (tcp_ == nullptr || state_ >= State::ending) return false;
  tcp_->rails().adopt(caller);
  last_used = set_.burst();
  set_.mend(*this, SystemClock().now());
  advance();
  return true;
}

void Stream::open_carrier(const tcp::Rails::Origin& origin) {
  tcp_ =
      std::make_unique<tcp::TcpPath>(static_cast<Path::Owner&>(*this),
                                     static_cast<tcp::TcpPath::Client&>(*this), set_.tcp, contact_, origin);
  id_ = origin.id;
  const bool on_tcp = origin.kind == Hello::Kind::greeting;
  dial_.reset();
  if (on_tcp) return open_tcp();
  control_.emplace(set_.control_reactor(), static_cast<ControlChannel::Listener&>(*this), *tcp_);
}

void Stream::open_tcp() {
  control_.reset();
  path_ = tcp();
  transport_ = tcp_transport;
  settle(tcp_->stream().written());
}

void Stream::settle(std::uint64_t lead) {
  state_ = State::open;
  writer_.attach(*path_, lead);
  request_report();
  if (tcp_path() == nullptr)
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

void Stream::drop_path() {
  path_ = nullptr;
  nic_path_.reset();
  probe_left_ = 0;
}

Status Stream::open_path(std::uint8_t transport) {
  drop_path();
  if (transport >= set_.nics.size() || set_.nics[transport] == nullptr)
    return {Errc::peer_unreachable, "it is not among this endpoint's links"};
  transport_ = transport;
  Result<std::unique_ptr<Path>> path = set_.nics[transport]->open_path(*this);
  if (!path) return path.status();
  nic_path_ = std::move(*path);
  path_ = nic_path_.get();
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
  drop_path();
  say(ControlHeader::Kind::decline, std::as_bytes(std::span(status.message())));
}

void Stream::probe() {
  static constexpr std::array<std::byte, probe_size> zeros{};
  if (probe_left_ > 0) {
    probe_left_ -= path_->write(std::array{Bytes(zeros).first(probe_left_)});
    path_->seek_confirmation();
  }
  if (path_->confirmed() < probe_size) return;
  say(ControlHeader::Kind::settle);
  settle(probe_size);
}

void Stream::switch_to_tcp() {
  drop_path();
  state_ = State::switching;
  say(ControlHeader::Kind::use_tcp);
  if (set_.hosts_without_rdma.insert(contact_.place).second && dialled_)
    set_.host.log.warn("{} falls back to tcp{}. Mend that, or leave those links out of SENNIT_LINKS",
                       contact_.location(), passed_over_);
}

}  // namespace sennit::detail::stream
