#pragma once

#include <memory>

#include "base/clock.hpp"
#include "base/log.hpp"
#include "link/net/conversation.hpp"

namespace sennit::detail::net {

/// Tries a peer's addresses in turn, without blocking, until one is connected and has been sent the hello.
///
/// Any address but the last may lead to the wrong endpoint, so the dial waits for an answer there. Only a
/// farewell, or a greeting at a last address that is neither `doubtful` nor `shared`, skips the wait.
class Dial {
 public:
  enum class State : std::uint8_t {
    connecting,
    greeting,  ///< The connection is made. A TLS handshake waits for the peer to poll.
    awaiting_answer,
    connected,
    answered,
    failed,
  };
  struct Purpose {
    Hello::Kind kind = Hello::Kind::greeting;
    std::uint32_t stream = 0;
    std::uint8_t route = 0;
    bool again = false;  ///< For a stream that has had a connection. It always waits, and gives up sooner.
  };

  Dial(const Identity& self, const Contact& peer, std::vector<Candidate> candidates, Duration silence,
       const Purpose& purpose);
  /// Has it try this connection to the first address before any new one. Throws std::bad_alloc.
  void reuse(std::shared_ptr<Conversation> made);

  State advance(Time now);
  [[nodiscard]] State state() const { return state_; }
  /// When advance() is next worth calling.
  [[nodiscard]] Time due() const { return due_; }

  [[nodiscard]] const std::shared_ptr<Conversation>& conversation() const { return conversation_; }

  /// Once it has answered: who, and at which address.
  [[nodiscard]] const Greeting& answer() const { return answer_.greeting(); }
  [[nodiscard]] const Candidate& candidate() const { return candidates_[failures_.size()]; }
  /// Whether something at one of the addresses has answered, and wrongly.
  [[nodiscard]] bool refused() const { return fault_ != Hello::Fault::none; }
  [[nodiscard]] Hello::Fault fault() const { return fault_; }
  /// Whether the last address took connections, and ended each without an answer.
  [[nodiscard]] bool cut_off() const { return cut_off_; }
  /// After a failure: how the peer seems to have gone, and what each address said.
  Status failure() const;

 private:
  bool step(Time now);
  bool connect(Time now);
  bool hear_answer(Time now);
  bool on_cut(Time now);
  bool on_rejection();
  bool on_refusal(Hello::Fault fault);
  void start_over();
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
  bool again_;
  std::shared_ptr<Conversation> conversation_;
  bool reused_ = false;
  GreetingReader answer_;
  Hello::Fault fault_ = Hello::Fault::none;
  bool cut_off_ = false;
  int cuts_ = 0;
  int rejections_ = 0;
  int wrong_replicas_ = 0;
  Time first_cut_ = never;
  Time started_ = never;  // Of the current candidate.
  Time due_{};
};

/// A peer that no longer listens is routine, so that is logged as info.
void log_failed_dial(Log& log, Peer peer, const Status& failure);

}  // namespace sennit::detail::net
