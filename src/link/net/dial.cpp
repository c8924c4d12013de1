#include "link/net/dial.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <system_error>

#include "base/bytes.hpp"

namespace sennit::detail::net {

HelloReader::State HelloReader::read(Socket& socket) {
  if (filled_ == sizeof hello_) return State::whole;
  const ssize_t size = socket.read(std::as_writable_bytes(std::span(&hello_, 1)).subspan(filled_));
  if (size < 0) return State::ended;
  filled_ += static_cast<std::size_t>(size);
  // Another version's hello may be shorter.
  return filled_ == sizeof hello_ || (filled_ >= offsetof(Hello, kind) && !hello_.legible())
             ? State::whole
             : State::incomplete;
}

Dial::Dial(const Identity& self, const Contact& peer, std::vector<Candidate> candidates, Duration silence,
           Hello::Kind kind)
    : self_(self),
      hello_(self.hello_to(peer.incarnation, kind)),
      peer_(peer.incarnation),
      port_(peer.port),
      candidates_(std::move(candidates)),
      silence_(silence) {
  failures_.reserve(candidates_.size());
}

Dial::State Dial::advance(Time now) {
  // This process has been stopped for so long that the peer may have tired of waiting for the hello.
  if (state_ == State::connecting && now > after(due_, 1s)) {
    socket_.reset();
    started_ = now;
  }
  while (step(now)) {
  }
  due_ = now + std::clamp<Duration>((now - std::min(now, started_)) / 4, 20us, 50ms);
  return state_;
}

/// Returns whether another step might do something at once.
bool Dial::step(Time now) {
  if (state_ == State::awaiting_answer) {
    // There is no deadline: a peer answers only when it polls.
    const HelloReader::State answer = answer_.read(*socket_);
    if (answer == HelloReader::State::incomplete) return false;
    if (answer == HelloReader::State::ended) {
      give_up_candidate(socket_->error() != 0 ? socket_->error() : ECONNRESET);
    } else if (answer_.hello().proof == hello_.proof) {
      give_up_candidate(ECONNREFUSED);  // Dialling a free local port can connect a socket to itself.
    } else if (Status checked = answer_.hello().explain(self_.check_answer(answer_.hello(), peer_))) {
      state_ = State::answered;
    } else {
      refused_ = true;
      give_up_candidate(std::move(checked));
    }
    return true;
  }
  if (state_ != State::connecting) return false;

  if (started_ == never) started_ = now;
  const bool last = failures_.size() + 1 == candidates_.size();
  const bool late = now >= after(started_, last ? silence_ : std::min<Duration>(silence_, 4s));
  if (socket_ == nullptr) {
    const int error = start_connection();
    if (error != 0 && !late && may_pass(error)) return false;
    if (error != 0) give_up_candidate(error);
    return true;
  }
  // A write to a socket that is still connecting would block.
  if (socket_->write_hello()) {
    const bool waits = hello_.kind == Hello::Kind::greeting ? !last || candidate().doubtful
                                                            : hello_.kind != Hello::Kind::farewell;
    state_ = waits ? State::awaiting_answer : State::connected;
  } else if (socket_->error() != 0) {
    give_up_candidate(socket_->error());
  } else if (late) {
    give_up_candidate(socket_->starved() ? ENOBUFS : ETIMEDOUT);
  } else {
    return false;
  }
  return true;
}

/// Returns 0 or errno.
int Dial::start_connection() {
  Fd fd = open_socket(candidate().ip);
  if (!fd) return errno;
  auto socket = std::make_shared<Socket>(std::move(fd), silence_);
  if (const int error = socket->connect(candidate(), port_); error != 0) return error;
  socket->introduce(hello_);
  socket_ = std::move(socket);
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
  give_up_candidate({fate_of(error), std::generic_category().message(error) + cure});
}

void Dial::give_up_candidate(Status why) {
  failures_.push_back(std::move(why));
  socket_.reset();
  started_ = never;
  answer_ = {};
  state_ = failures_.size() == candidates_.size() ? State::failed : State::connecting;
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
