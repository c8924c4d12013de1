// How the two ends of a stream agree on a path. If TCP is all that they have in common, there is nothing to
// agree on. Otherwise the dialler proposes its best transport, the other side accepts or declines, and the
// dialler settles on it once a probe has been acknowledged. If not, it proposes the next that PathSearch
// gives.

#include "link/stream/stream_set.hpp"

namespace sennit::detail::stream {

Status Stream::dial(std::vector<net::Candidate> candidates, std::uint8_t links,
                    std::shared_ptr<net::Conversation> made) {
  const Host& host = set_.host;
  search_ = PathSearch(links);
  transport_ = best_transport(links);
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
  const std::optional<std::uint32_t> given_up = dialled_ ? std::optional(id_) : std::nullopt;
  open_carrier({.conversation = caller.conversation,
                .kind = caller.hello.kind,
                .id = caller.hello.stream,
                .source = caller.source});
  dialled_ = false;
  if (control_) {
    state_ = State::answering;
    hello_untold_ = true;
    transport_ = best_transport(contact_.links & set_.host.self.contact.links);
    if (given_up) say(ControlHeader::Kind::replaces, bytes_of(*given_up));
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
  auto carrier =
      std::make_unique<tcp::TcpPath>(static_cast<Path::Owner&>(*this),
                                     static_cast<tcp::TcpPath::Client&>(*this), set_.tcp, contact_, origin);
  drop_path();
  control_.reset();
  tcp_ = std::move(carrier);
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
  if (std::uint32_t id = 0; header.kind == Kind::replaces && take(body, id)) {
    replaced_id_ = id;
  } else if (state_ == State::answering && header.kind == Kind::propose) {
    on_proposal(header.transport, body);
  } else if (state_ == State::answering && header.kind == Kind::settle && path_ != nullptr) {
    settle(0);
  } else if (state_ == State::answering && header.kind == Kind::use_tcp &&
             set_.host.settings.allows(Contact::has_tcp)) {
    switch_to_tcp();
  } else if (state_ == State::proposing && header.kind == Kind::accept) {
    const Status connected = path_->connect(body);
    connected ? void(state_ = State::probing) : give_up_attempt(connected.message());
  } else if (state_ == State::proposing && header.kind == Kind::decline) {
    const std::string_view reason(reinterpret_cast<const char*>(body.data()), body.size());
    give_up_attempt(reason.empty() ? "" : fmt::format("the peer says {:?}", reason));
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

Status Stream::take_path(std::uint8_t transport, Result<std::unique_ptr<Path>> path) {
  transport_ = transport;
  if (!path) return path.status();
  nic_path_ = std::move(*path);
  path_ = nic_path_.get();
  probe_left_ = probe_size;
  stalled_ = {};
  progress_seen_ = 0;
  return {};
}

void Stream::propose_next() {
  constexpr Duration pause = 250ms;
  drop_path();
  switch (search_.next(set_.nics, set_.host.settings.unreachable_timeout)) {
    case PathSearch::Step::propose: break;
    case PathSearch::Step::use_tcp: return switch_to_tcp();
    case PathSearch::Step::pause:
      search_.add_outage(pause);
      state_ = State::pausing;
      next_search_ = SystemClock().now() + pause;
      return;
    case PathSearch::Step::give_up:
      set_.host.log.warn("no link reaches {}{}", contact_.location(), passed_over_);
      return end(Errc::peer_unreachable);
  }
  state_ = State::proposing;
  proposed_at_ = SystemClock().now();
  PortName own{};
  const Status opened = take_path(
      search_.transport(), set_.nics[search_.transport()]->propose_path(*this, search_.attempt(), own));
  if (!opened) return give_up_attempt(opened == Errc::not_found ? "" : opened.message());
  PathAddress proposal = path_->local_address();
  proposal.insert(proposal.begin(), own.begin(), own.end());
  say(ControlHeader::Kind::propose, proposal);
}

/// `why` is blank if one side had no further port to try.
void Stream::give_up_attempt(std::string_view why) {
  const std::string remark = fmt::format("; not {}, as {}", name(), why);
  if (!why.empty() && passed_over_.find(remark) == std::string::npos) passed_over_ += remark;
  // Each side may have waited a second for a route. More than that is a peer that was stopped.
  if (state_ == State::proposing)
    search_.add_outage(std::min<Duration>(SystemClock().now() - proposed_at_, 2s));
  propose_next();
}

void Stream::on_proposal(std::uint8_t transport, Bytes body) {
  drop_path();
  PortName theirs{};
  Status status = transport < set_.nics.size() && set_.nics[transport] != nullptr && take(body, theirs)
                      ? take_path(transport, set_.nics[transport]->accept_path(*this, theirs))
                      : Status(Errc::peer_unreachable, "it is not among this endpoint's links");
  if (status) status = path_->connect(body);
  if (status) return say(ControlHeader::Kind::accept, path_->local_address());
  drop_path();
  say(ControlHeader::Kind::decline,
      status == Errc::not_found ? Bytes() : std::as_bytes(std::span(status.message())));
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
