#pragma once

#include <cassert>

#include "link/link.hpp"

namespace sennit::detail {

/// Where a channel is in its life. Each function that changes the state is one arrow of this picture:
///
///     looking_up <-> idle <-> redialling
///                     |
///                     v
///                 connected -> suspected -> dropped -> gone
///
/// Any state may also skip ahead to a later one of the last three.
class Lifecycle {
 public:
  enum class State : std::uint8_t {
    idle,        ///< There is no connection yet, though the peer may have connected to this endpoint.
    looking_up,  ///< The peer was named by its port, and a link is asking who listens there.
    redialling,  ///< The peer must be answered, but the system refuses what a connection needs.
    connected,
    suspected,  ///< A link has seen the peer go. Its last frames are still read.
    dropped,    ///< It has said goodbye or has been given up. Its frames are ignored.
    gone,       ///< Every operation that names it has ended.
  };

  [[nodiscard]] State state() const { return state_; }
  /// Null before `connected` and from `gone` on.
  [[nodiscard]] Connection* connection() const { return connection_; }
  /// Whether what is posted to the peer waits for a connection that is to come.
  [[nodiscard]] bool connecting() const { return state_ == State::looking_up || state_ == State::redialling; }
  [[nodiscard]] bool leaving() const { return state_ >= State::suspected; }
  [[nodiscard]] bool dropped() const { return state_ >= State::dropped; }
  [[nodiscard]] bool gone() const { return state_ == State::gone; }
  /// How the peer seems to have gone. It is ok unless leaving().
  [[nodiscard]] Errc reason() const { return reason_; }
  /// How the peer went. It is ok unless gone().
  [[nodiscard]] Errc fate() const { return gone() ? reason_ : Errc::ok; }

  void start_lookup() { enter(State::looking_up, state_ == State::idle); }
  void start_redial() { enter(State::redialling, state_ == State::idle); }
  void stop_connecting() { enter(State::idle, connecting()); }
  void establish(Connection& connection) {
    connection_ = &connection;
    // A link can report the end of a connection while it is making it.
    enter(std::max(state_, State::connected), !connecting());
  }
  void suspect(Errc how) {
    reason_ = how;
    enter(State::suspected, !leaving());
  }
  void drop(Errc why) {
    reason_ = why;
    enter(State::dropped, !dropped());
  }
  void mark_gone(Errc fate) {
    reason_ = fate;
    connection_ = nullptr;
    enter(State::gone, !gone());
  }

 private:
  void enter(State next, [[maybe_unused]] bool allowed) {
    assert(allowed);
    state_ = next;
    assert(leaving() == (reason_ != Errc::ok));
    assert(leaving() || (state_ == State::connected) == (connection_ != nullptr));
  }

  Connection* connection_ = nullptr;
  State state_ = State::idle;
  Errc reason_ = Errc::ok;
};

}  // namespace sennit::detail
