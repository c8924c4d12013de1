#include "link/net/dial.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <system_error>

#include "base/bytes.hpp"

namespace sennit::detail::net {

Dial::Dial(const Identity& self, const Contact& peer, std::vector<Candidate> candidates, Duration silence,
           const Purpose& purpose)
    : self_(self),
      hello_(self.hello_to(peer.incarnation, purpose.kind, purpose.stream, purpose.route)),
      peer_(peer.incarnation),
      port_(peer.port),
      candidates_(std::move(candidates)),
      silence_(silence),
      again_(purpose.again) {
  failures_.reserve(candidates_.size());
}

void Dial::reuse(std::shared_ptr<Conversation> made) {
  made->introduce({hello_});
  conversation_ = std::move(made);
  state_ = State::greeting;
  reused_ = true;
}

Dial::State Dial::advance(Time now) {
  // This process has been stopped for so long that the peer may have tired of waiting for the hello.
  if (state_ == State::connecting && now > after(due_, 1s)) {
    conversation_.reset();
    started_ = now;
  }
  if (started_ == never) started_ = now;
  while (step(now)) {
  }
  due_ = now + std::clamp<Duration>((now - std::min({now, started_, first_cut_})) / 4, 20us, 50ms);
  return state_;
}

/// Returns whether another step might do something at once.
bool Dial::step(Time now) {
  if (state_ == State::connecting) return connect(now);
  if (state_ != State::greeting && state_ != State::awaiting_answer) return false;
  // Keepalive does not run while the hello is unacknowledged.
  if (const Socket::Health health = now - started_ > 1s ? conversation_->socket().health() : Socket::Health();
      health.unanswered && health.silence >= (again_ ? 1s : silence_)) {
    give_up_candidate(ETIMEDOUT);
    return true;
  }
  if (state_ == State::awaiting_answer) return hear_answer(now);
  if (!conversation_->flush()) return conversation_->broken() && on_cut(now);
  const bool sure =
      reused_ || (failures_.size() + 1 == candidates_.size() && !candidate().doubtful && !candidate().shared);
  const bool waits =
      hello_.kind == Hello::Kind::greeting ? again_ || !sure : hello_.kind != Hello::Kind::farewell;
  state_ = waits ? State::awaiting_answer : State::connected;
  return true;
}

bool Dial::connect(Time now) {
  if (started_ == never) started_ = now;
  // The kernel repeats a SYN less and less often, and would be slow to see the end of an outage.
  const bool last = failures_.size() + 1 == candidates_.size();
  const Duration patience = last ? silence_ : 4s;
  const bool late = now >= after(started_, std::min<Duration>(silence_, again_ ? 1500ms : patience));
  if (conversation_ == nullptr) {
    const int error = start_connection();
    if (error != 0 && !late && may_pass(error)) return false;
    if (error != 0) give_up_candidate(error);
    return true;
  }
  // A write to a socket that is still connecting would block.
  conversation_->flush();
  const Socket& socket = conversation_->socket();
  if (socket.connected()) {
    state_ = State::greeting;
  } else if (socket.error() == ECONNRESET || socket.error() == EPIPE || socket.error() == ECONNABORTED) {
    return on_cut(now);
  } else if (conversation_->broken()) {
    give_up_candidate(socket.error() != 0 ? socket.error() : ENOMEM);
  } else if (late) {
    give_up_candidate(socket.starved() ? ENOBUFS : ETIMEDOUT);
  } else {
    return false;
  }
  return true;
}

/// There is no deadline: a peer answers only when it polls.
bool Dial::hear_answer(Time now) {
  const GreetingReader::State answer = answer_.read(*conversation_);
  if (answer == GreetingReader::State::incomplete) return false;
  if (answer == GreetingReader::State::ended) return on_cut(now);
  if (answer_.hello().proof == hello_.proof) {
    give_up_candidate(ECONNREFUSED);  // Dialling a free local port can connect a socket to itself.
    return true;
  }
  if (const Hello::Fault fault = self_.check_answer(answer_.hello(), peer_); fault != Hello::Fault::none)
    return on_refusal(fault);
  state_ = State::answered;
  return true;
}

/// A connection has ended before its answer. That may be a reset like any other, or what is at that port may
/// always do so.
bool Dial::on_cut(Time now) {
  constexpr int most_cuts = 8;
  constexpr Duration patience = 250ms;
  if (conversation_->rejected()) return on_rejection();
  rejections_ = 0;
  if (now > after(started_, patience)) {
    first_cut_ = never;
    cuts_ = 0;
  }
  const int error = conversation_->socket().error();
  first_cut_ = std::min(first_cut_, now);
  if (error != ETIMEDOUT && (++cuts_ < most_cuts || now < first_cut_ + patience)) {
    start_over();
    return cuts_ == 1;
  }
  give_up_candidate(error != 0 ? error : ECONNRESET);
  cut_off_ = true;
  return true;
}

/// The TLS handshake has failed over what the other side sent.
bool Dial::on_rejection() {
  constexpr int most_rejections = 3;  // One may be a damaged byte, or a lack of memory.
  const Bytes opening = conversation_->opening();
  Hello said{.magic = {}};
  std::memcpy(static_cast<void*>(&said), opening.data(), opening.size());
  if (is_client_hello(opening)) {
    give_up_candidate(ECONNREFUSED);  // The socket is connected to itself.
  } else if (++rejections_ < most_rejections) {
    start_over();
  } else {
    const Hello::Fault fault = said.magic == Hello::sennit && !said.legible() ? Hello::Fault::version
                               : said.magic == Hello::sennit || is_tls_record(opening)
                                   ? Hello::Fault::key
                                   : Hello::Fault::foreign;
    give_up_candidate(said.explain(fault));
    fault_ = fault;
  }
  return true;
}

bool Dial::on_refusal(Hello::Fault fault) {
  // A balancer that picks one of 16 replicas at random misses the right one this often once in 15 million.
  constexpr int most_wrong_replicas = 256;
  if (fault == Hello::Fault::target && candidate().shared && ++wrong_replicas_ < most_wrong_replicas) {
    start_over();
    return true;
  }
  give_up_candidate(answer_.hello().explain(fault));
  fault_ = fault;
  return true;
}

void Dial::start_over() {
  conversation_.reset();
  started_ = never;
  reused_ = false;
  answer_ = {};
  state_ = State::connecting;
}

/// Returns 0 or errno.
int Dial::start_connection() {
  Fd fd = open_socket(candidate().ip);
  if (!fd) return errno;
  auto made = std::make_shared<Conversation>(std::move(fd), silence_);
  // A farewell is for a peer that may be stopped, and so cannot wait for a handshake.
  if (self_.tls != nullptr && hello_.kind != Hello::Kind::farewell && !made->encrypt(self_.tls, true))
    return ELIBACC;
  made->introduce({hello_});
  if (const int error = made->socket().connect(candidate(), port_); error != 0) return error;
  conversation_ = std::move(made);
  return 0;
}

/// Whether a failure to start a connection is this host's, and is worth waiting out.
bool Dial::may_pass(int error) const {
  // On the first try, fail: the caller can free a descriptor and retry.
  if (error == EMFILE) return due_ != Time{};
  // Both mean that local ports have run out, but for IPv6 the second can also mean no local address.
  const bool no_port = error == EADDRINUSE || (error == EADDRNOTAVAIL && candidate().ip.is_v4());
  return is_transient(error) || error == ENFILE || no_port;
}

void Dial::give_up_candidate(int error) {
  const char* cure = error == EMFILE ? " (raise the limit with `ulimit -n`)" : "";
  if (error == ELIBACC)
    return give_up_candidate(
        {Errc::peer_unreachable, "OpenSSL has been shut down by exit(); close the endpoint before that"});
  give_up_candidate({fate_of(error), std::generic_category().message(error) + cure});
}

void Dial::give_up_candidate(Status why) {
  failures_.push_back(std::move(why));
  start_over();
  first_cut_ = never;
  cuts_ = rejections_ = wrong_replicas_ = 0;
  cut_off_ = false;
  if (failures_.size() == candidates_.size()) state_ = State::failed;
}

Status Dial::failure() const {
  Errc fate = Errc::peer_unreachable;
  std::vector<std::string> answers;
  for (std::size_t i = 0; i < failures_.size(); ++i) {
    // That the peer is not on this host does not show that it has died.
    const bool telling = !candidates_[i].doubtful || failures_[i] != Errc::peer_died;
    if (fate == Errc::peer_unreachable && telling) fate = failures_[i].code();
    answers.push_back(
        fmt::format("{}:{} gave \"{}\"", candidates_[i].ip.to_string(), port_, failures_[i].message()));
  }
  return {fate, fmt::format("{}", fmt::join(answers, " and "))};
}

void log_failed_dial(Log& log, Peer peer, const Status& failure) {
  log.say(failure == Errc::peer_died ? LogLevel::info : LogLevel::warn, "cannot connect to peer {}: {}",
          static_cast<std::uint32_t>(peer), failure.message());
}

}  // namespace sennit::detail::net
