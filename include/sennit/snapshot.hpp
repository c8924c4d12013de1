#pragma once

// What an endpoint has done and what it is waiting for: for a job that hangs or is slow.

#include <string>
#include <vector>

#include "sennit/operation.hpp"

namespace sennit {
inline namespace v1 {

/// The most entries in a Backlog, and the most peers that have gone which a Snapshot still lists.
inline constexpr std::size_t max_listed = 1024;

struct LinkState {
  std::string name{};
  bool usable = false;
  std::string detail{};  ///< What it goes through, or why it cannot be used. For people to read.
  std::array<std::uint64_t, 2> reserved{};
};

/// One TCP route to a peer, through all the connections that it has had. Its bytes include Sennit's headers.
struct RailState {
  std::string route{};  ///< The peer's IP address.
  bool up = false;
  std::uint64_t bytes_sent = 0;
  std::uint64_t bytes_received = 0;
  std::uint64_t bytes_repeated = 0;  ///< Those of `bytes_sent` that a lost connection had been given before.
  std::uint64_t retries = 0;         ///< Dials that have failed, and packets that TCP has sent again.
  std::uint64_t resumes = 0;         ///< Connections after its first.
  std::uint64_t stalls = 0;          ///< How often it has stopped carrying, without ending.
  std::array<std::uint64_t, 4> reserved{};
};

/// The traffic with one peer. Calls, replies and one-sided operations that a link carries count as messages.
/// The bytes of one-sided ones are counted apart, and by their initiator. Those that are done on mapped
/// memory or by a NIC alone are not counted.
struct PeerState {
  Peer peer = any_peer;
  std::string location{};
  std::string link{};    ///< The one that this endpoint sends by. Empty until it has had to.
  Errc fate = Errc::ok;  ///< How it went, if it has.
  std::uint64_t messages_sent = 0;
  std::uint64_t bytes_sent = 0;
  std::uint64_t messages_received = 0;
  std::uint64_t bytes_received = 0;
  std::uint64_t stalls = 0;  ///< How often this endpoint ran out of credit with it.
  std::uint64_t put_bytes = 0;
  std::uint64_t get_bytes = 0;
  std::uint64_t atomic_bytes = 0;
  std::vector<RailState> rails{};  ///< Of the stream that this endpoint sends by, if that has any.
  std::array<std::uint64_t, 4> reserved{};
};

/// An operation that has not ended or a message that nothing has taken, or several alike in a row.
struct Pending {
  Operation operation = Operation::send;
  Peer peer = any_peer;
  Tag tag{};
  std::uint64_t ignore = 0;
  std::uint64_t size = 0;
  std::uint64_t count = 1;
  std::string waits_for{};  ///< For people to read.
  std::array<std::uint64_t, 2> reserved{};
};

struct Backlog {
  std::vector<Pending> listed{};
  std::uint64_t total = 0;  ///< With those that are not listed.
};

/// It holds no address, key or payload, and so may be shown to anybody.
struct SENNIT_API Snapshot {
  std::string location{};
  std::vector<LinkState> links{};
  std::vector<PeerState> peers{};  ///< Those that have been used.
  Backlog receives{};
  Backlog unmatched{};
  Backlog sends{};  ///< With calls, flushes and one-sided operations.
  std::array<std::uint64_t, 8> reserved{};

  /// Tables for people to read, in lines that each end with a newline.
  [[nodiscard]] std::string to_string() const;
};

/// Asks each open endpoint of another process for its snapshot. The process must be this user's, and in this
/// network namespace. An endpoint that cannot answer, as when its process is stopped, gives `timed_out`.
SENNIT_API Result<std::vector<Result<Snapshot>>> inspect(int pid, Duration timeout = std::chrono::seconds(2));

/// "send", "fetch_atomic" and so on. It is a literal.
SENNIT_API std::string_view name_of(Operation operation) noexcept;

}  // namespace v1
}  // namespace sennit
