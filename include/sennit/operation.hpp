#pragma once

// The vocabulary of operations: whom they name, what they take and how they end.
//
// Write option structs with designated initializers, and leave `reserved` alone: new members take its place.

#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "sennit/status.hpp"

namespace sennit {
inline namespace v1 {

using Bytes = std::span<const std::byte>;
using MutableBytes = std::span<std::byte>;

using Duration = std::chrono::nanoseconds;
inline constexpr Duration forever = Duration::max();

/// The longest message that inject() and SendOptions::copy take.
inline constexpr std::size_t max_inject_size = 4096;
/// The most pieces in one scatter or gather list.
inline constexpr std::size_t max_segments = 32;
/// Sends in flight, and completions not yet collected, past which a send is `busy`. If the sends stall, more
/// are let in.
inline constexpr std::size_t max_outstanding_sends = 65536;
/// Receives that can be posted on any host. Beyond this, memory is the limit.
inline constexpr std::size_t max_posted_receives = 1 << 20;

/// Another endpoint, as one endpoint knows it. Peers are numbered from 0 as they become known.
enum class Peer : std::uint32_t {};
inline constexpr Peer any_peer{0xffffffff};

/// A 64-bit tag, or `untagged`. Tagged and untagged messages never match each other.
class Tag {
 public:
  constexpr Tag() noexcept = default;
  constexpr Tag(std::uint64_t value) noexcept  // NOLINT(google-explicit-constructor)
      : value_(value), tagged_(1) {}

  [[nodiscard]] constexpr bool tagged() const noexcept { return tagged_ != 0; }
  [[nodiscard]] constexpr std::uint64_t value() const noexcept { return value_; }

 private:
  std::uint64_t value_ = 0;
  std::uint64_t tagged_ = 0;  // A whole word: copying one that was just written in part stalls the CPU.
};
inline constexpr Tag untagged{};

/// What the completion of a send or a flush proves.
enum class Level : std::uint8_t {
  reusable = 0,   ///< The buffer is the caller's again.
  arrived = 1,    ///< The message has reached the peer's host and no longer needs this process.
  delivered = 2,  ///< The peer's endpoint has it: in a receive buffer, or kept for a later receive.
  matched = 3,    ///< A receive has matched it. Only for a send, and not with `copy`.
};

/// A message that is not in one piece, and that a function of the caller's produces as it is sent.
///
/// The function is asked for each byte at most once, in order, in parts of any length. It runs inside the
/// endpoint's calls or on its thread, and may neither call the endpoint nor throw. A send that is refused may
/// have called it.
struct Packer {
  std::size_t size = 0;
  void (*pack)(void* state, std::size_t offset, void* into, std::size_t size) = nullptr;
  void* state = nullptr;
};

/// The same for a receive: the function is given up to `size` bytes, which are not aligned.
struct Unpacker {
  std::size_t size = 0;
  void (*unpack)(void* state, std::size_t offset, const void* from, std::size_t size) = nullptr;
  void* state = nullptr;
};

/// Counts the operations that name it as they end. It must outlive them. Any thread may read it.
struct Counter {
  std::atomic<std::uint64_t> succeeded{0};
  std::atomic<std::uint64_t> failed{0};
};

struct SendOptions {
  void* context = nullptr;              ///< Comes back in the completion.
  std::optional<std::uint64_t> data{};  ///< Appears in the receiver's completion.
  Level level = Level::reusable;
  bool quiet = false;  ///< Yield a completion only on failure.
  bool copy = false;   ///< The buffer is free when the call returns. At most max_inject_size bytes.
  /// Start only when every earlier operation to this peer has taken effect, and fail if one has failed.
  bool fence = false;
  /// It need not wait for earlier gets and calls to this peer, and does not share an earlier failure.
  bool unordered = false;
  Counter* counter = nullptr;
  Duration timeout = forever;  ///< Then it is cancelled, and ends as `timed_out`.
  std::array<std::uint64_t, 2> reserved{};
};

struct InjectOptions {
  std::optional<std::uint64_t> data{};
  Counter* counter = nullptr;
  bool unordered = false;  ///< As in SendOptions.
  std::array<std::uint64_t, 2> reserved{};
};

struct ReceiveOptions {
  void* context = nullptr;
  std::uint64_t ignore = 0;  ///< Tag bits that take no part in matching.
  bool quiet = false;        ///< Yield a completion only on failure.
  Counter* counter = nullptr;
  Duration timeout = forever;  ///< Then it is cancelled, even if matched, and ends as `timed_out`.
  std::array<std::uint64_t, 2> reserved{};
};

struct FlushOptions {
  void* context = nullptr;
  Level level = Level::arrived;
  Duration timeout = forever;  ///< Then it is cancelled, and ends as `timed_out`.
  std::array<std::uint64_t, 2> reserved{};
};

struct CancelOptions {
  /// Also ends a receive whose message is on its way, and drops that message.
  bool even_if_matched = false;
  /// Ends only one of the operations that have the context, which spares a look at all the others.
  bool only_one = false;
  std::array<std::uint64_t, 2> reserved{};
};

enum class Operation : std::uint8_t {
  send = 0,
  receive = 1,
  flush = 2,
  watch = 3,
  release = 4,  ///< A multi-receive buffer comes back without a message.
  put = 5,
  get = 6,
  atomic = 7,
  fetch_atomic = 8,
  put_notice = 9,      ///< A peer's put with data has landed. It has no context.
  atomic_notice = 10,  ///< The same for an atomic operation.
  call = 11,           ///< `buffer`, `size`, `cut` and `data` describe its reply.
  reply = 12,
  peer_joined = 13,  ///< A peer has connected to this endpoint. It has no context.
  peer_left = 14,    ///< A peer has gone, and `status` says how. It has no context.
  collective = 15,   ///< After a failure, `peer` is the member that caused or reported it, if any did.
  get_notice = 16,   ///< A peer's get with data has read all its bytes. It has no context.
};

/// The end of one operation.
struct Completion {
  void* context = nullptr;
  std::byte* buffer = nullptr;  ///< Receives: where the first byte went.
  std::uint64_t size = 0;       ///< Bytes sent, or bytes placed.
  std::uint64_t cut = 0;        ///< Bytes that did not fit, when `truncated`.
  std::uint64_t tag = 0;        ///< The message's tag, if `tagged`.
  std::uint64_t data = 0;       ///< The sender's completion data, if `has_data`.
  Peer peer = any_peer;         ///< The destination or the source.
  Errc status = Errc::ok;
  Operation operation = Operation::send;
  bool tagged = false;
  bool has_data = false;
  bool released = false;  ///< The last completion of a multi-receive buffer: it is the caller's again.
  std::array<std::uint8_t, 7> reserved{};
};

/// What is known of a message before it is received.
struct Envelope {
  Peer peer = any_peer;
  std::uint64_t tag = 0;
  std::uint64_t size = 0;
  std::optional<std::uint64_t> data{};
};

/// A message set aside by Endpoint::claim(). Good for one receive() or discard().
struct Claim {
  Envelope envelope{};
  std::uint64_t id = 0;
};

}  // namespace v1
}  // namespace sennit
