#pragma once

#include <memory>

#include "base/clock.hpp"
#include "base/log.hpp"
#include "link/hello.hpp"
#include "link/net/socket.hpp"

namespace sennit::detail::net {

/// Reads a Hello, however it is split.
class HelloReader {
 public:
  enum class State : std::uint8_t { incomplete, whole, ended };

  State read(Socket& socket);
  [[nodiscard]] const Hello& hello() const { return hello_; }

 private:
  Hello hello_;
  std::size_t filled_ = 0;
};

/// Tries a peer's addresses in turn, without blocking, until one is connected and has been sent the hello.
///
/// Any address but the last may lead to the wrong endpoint, so the dial waits for an answer there. Only a
/// farewell, or a greeting at a last address that is not `doubtful`, skips the wait.
class Dial {
 public:
  enum class State : std::uint8_t { connecting, awaiting_answer, connected, answered, failed };

  Dial(const Identity& self, const Contact& peer, std::vector<Candidate> candidates, Duration silence,
       Hello::Kind kind = Hello::Kind::greeting);

  State advance(Time now);
  [[nodiscard]] State state() const { return state_; }
  /// When advance() is next worth calling.
  [[nodiscard]] Time due() const { return due_; }

  [[nodiscard]] const std::shared_ptr<Socket>& socket() const { return socket_; }

  /// Once it has answered: who, and at which address.
  [[nodiscard]] const Hello& answer() const { return answer_.hello(); }
  [[nodiscard]] const Candidate& candidate() const { return candidates_[failures_.size()]; }
  /// Whether something at one of the addresses has answered, and wrongly.
  [[nodiscard]] bool refused() const { return refused_; }
  /// After a failure: how the peer seems to have gone, and what each address said.
  Status failure() const;

 private:
  bool step(Time now);
  int start_connection();
  [[nodiscard]] bool may_pass(int error) const;
  void give_up_candidate(int error);
  void give_up_candidate(Status why);

  const Identity& self_;
  Hello hello_;
  Incarnation peer_;
  std::uint16_t port_;
  std::vector<Candidate> candidates_;
  std::vector<Status> failures_;  // One for each candidate that has failed.
  Duration silence_;
  State state_ = State::connecting;
  std::shared_ptr<Socket> socket_;
  HelloReader answer_;
  bool refused_ = false;
  Time started_ = never;  // Of the current candidate.
  Time due_{};
};

/// A peer that no longer listens is routine, so that is logged as info.
void log_failed_dial(Log& log, Peer peer, const Status& failure);

}  // namespace sennit::detail::net
