#pragma once

// The vocabulary of active messages: a call runs a handler at the peer, and ends with its reply.

#include <functional>

#include "sennit/operation.hpp"

namespace sennit {
inline namespace v1 {

/// Unanswered calls to one peer, past which a call is `busy`.
inline constexpr std::size_t max_open_calls = 4096;

enum class HandlerId : std::uint16_t {};
/// The right to reply to one call, once.
enum class Ticket : std::uint64_t {};

/// A call, as its handler sees it.
struct ActiveMessage {
  Peer peer = any_peer;
  Bytes bytes{};  ///< Valid until the handler returns, and not aligned.
  std::optional<std::uint64_t> data{};
  Ticket ticket{};
  /// Set this to reply after the handler has returned. Otherwise a call that has no reply gets an empty one.
  bool deferred = false;
  std::array<std::uint64_t, 2> reserved{};
};

/// Runs inside progress, and so on the endpoint's own thread if it has one. It may post operations to its own
/// endpoint, but may not poll, wait, close or set a handler. It ends no wait unless it calls interrupt().
/// If it throws, the call fails as `handler_failed`.
using Handler = std::function<void(ActiveMessage&)>;

struct CallOptions {
  void* context = nullptr;
  std::optional<std::uint64_t> data{};  ///< Appears in the ActiveMessage.
  bool quiet = false;                   ///< Yield a completion only on failure.
  bool copy = false;  ///< The message is free when the call returns. At most max_inject_size bytes.
  Counter* counter = nullptr;
  Duration timeout = forever;  ///< Then it is cancelled, and ends as `timed_out`.
  std::array<std::uint64_t, 2> reserved{};
};

struct ReplyOptions {
  void* context = nullptr;
  std::optional<std::uint64_t> data{};  ///< Appears in the caller's completion.
  /// The bytes are the endpoint's until a completion. Otherwise they are copied, and only a failure
  /// completes.
  bool borrow = false;
  Duration timeout = forever;  ///< Then it is cancelled, and ends as `timed_out`.
  bool failed = false;         ///< The call ends as `handler_failed`, and gets no bytes.
  std::array<std::uint64_t, 1> reserved{};
};

}  // namespace v1
}  // namespace sennit
