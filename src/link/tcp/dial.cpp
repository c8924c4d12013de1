#include "link/tcp/dial.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <system_error>

#include "base/bytes.hpp"

namespace sennit::detail::tcp {

HelloReader::State HelloReader::read(Socket& socket) {
  const ssize_t size = socket.read(std::as_writable_bytes(std::span(&hello_, 1)).subspan(filled_));
  if (size < 0) return State::ended;
  filled_ += static_cast<std::size_t>(size);
  // Another version's may be shorter.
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
  if (state_ == State::connecting && now > after(due_, 1s)) socket_.reset();
  while (step(now)) {
  }
  due_ = now + std::clamp<Duration>((now - started_) / 4, 20us, 50ms);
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

  const Candidate& candidate = this->candidate();
  const bool last = failures_.size() + 1 == candidates_.size();
  if (socket_ == nullptr) {
    started_ = now;
    Fd fd = open_socket(candidate.ip);
    int error = fd ? 0 : errno;
    if (fd) {
      socket_ = std::make_shared<Socket>(std::move(fd), silence_);
      error = socket_->connect(candidate, port_);
    }
    if (error != 0) give_up_candidate(error);
    return true;
  }
  // A write to a socket that is still connecting would block, and one to a new connection is never short.
  const ssize_t written = socket_->write(bytes_of(hello_));
  if (written == sizeof hello_) {
    state_ = (candidate.on_link || last) && hello_.kind == Hello::Kind::greeting ? State::connected
                                                                                 : State::awaiting_answer;
  } else if (written != 0) {
    give_up_candidate(socket_->error());
  } else if (now >= after(started_, last ? silence_ : std::min<Duration>(silence_, 4s))) {
    give_up_candidate(ETIMEDOUT);
  } else {
    return false;
  }
  return true;
}

void Dial::give_up_candidate(int error) {
  give_up_candidate({fate_of(error), std::generic_category().message(error)});
}

void Dial::give_up_candidate(Status why) {
  failures_.push_back(std::move(why));
  socket_.reset();
  answer_ = {};
  state_ = failures_.size() == candidates_.size() ? State::failed : State::connecting;
}

Status Dial::failure() const {
  Errc fate = Errc::peer_unreachable;
  std::vector<std::string> answers;
  for (std::size_t i = 0; i < failures_.size(); ++i) {
    if (fate == Errc::peer_unreachable) fate = failures_[i].code();
    answers.push_back(
        fmt::format("{}:{} gave \"{}\"", candidates_[i].ip.to_string(), port_, failures_[i].message()));
  }
  return {fate, fmt::format("{}", fmt::join(answers, " and "))};
}

}  // namespace sennit::detail::tcp
