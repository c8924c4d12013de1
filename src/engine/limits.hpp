#pragma once

#include <cstdint>

#include "base/clock.hpp"

namespace sennit::detail {

struct Limits {
  // Each sender starts with these two credits, unasked, so they are part of the wire protocol.
  std::int64_t credit_bytes = 3 << 19;  // Leaves 1 MiB while a quarter has yet to be paid back.
  std::int64_t credit_envelopes = 16384;

  std::size_t sends = max_outstanding_sends;  ///< Raised if they stall. See Sender::watch_slots().
  std::size_t most_sends = 1 << 24;
  std::size_t receives = max_posted_receives;
  /// The first sends to a peer are never `busy`, and it may always have this many outstanding.
  std::size_t sends_per_peer = 64;

  std::uint64_t unexpected_bytes = 1 << 30;
  Duration flood_timeout = 10s;
  /// Bytes without credit that the Spool keeps before it asks peers that are not closing to pause.
  std::uint64_t spool_bytes = 16 << 20;
  Duration stall_warning = forever;
  /// For how long after opening a call waits for its handler to be set.
  Duration handler_grace{};
  /// Barriers and short all-reduces that a group does before it is worth a Board. The same for all peers.
  std::size_t collectives_before_board = 32;
  bool hold_calls = false;
  bool keep_receives = false;
  bool listening = false;  ///< It is a server, for which waiting for any client is no stall.
  bool peer_events = false;
  /// Where the counters that wrap begin. It is even, and the same for all peers.
  std::uint32_t first_count = 0;
};

}  // namespace sennit::detail
