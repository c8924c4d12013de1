#pragma once

#include <string>

#include "engine/call/handlers.hpp"
#include "engine/peer/peer_monitor.hpp"
#include "engine/rma/regions.hpp"

namespace sennit::detail {

/// Finds what the endpoint is waiting for, and warns once if that stays the same for long.
///
/// It samples the other parts now and then, so that messages need no further count.
class StallDetector {
 public:
  struct Tally {
    bool waiting = false;        ///< A receive or a send has not ended, or a send lacks credit.
    bool standing = false;       ///< A handler, a region or the like awaits work that may never come.
    std::uint64_t consumed = 0;  ///< Changes when a message has been used.
    std::uint64_t traffic = 0;   ///< Changes when anything has come or gone.
  };

  StallDetector(Core& core, const SendTable& sends, const ReceiveTable& receives,
                const UnexpectedPool& unexpected, const Receiver& receiver, const Handlers& handlers,
                const Regions& regions, const PeerMonitor& monitor)
      : core_(core),
        sends_(sends),
        receives_(receives),
        unexpected_(unexpected),
        receiver_(receiver),
        handlers_(handlers),
        regions_(regions),
        monitor_(monitor) {}

  /// A probe that finds nothing counts as waiting.
  void on_probe_miss(const Pattern& pattern) {
    ++probes_missed_;
    last_probe_ = pattern;
  }
  [[nodiscard]] std::uint64_t probes_missed() const { return probes_missed_; }
  [[nodiscard]] const Pattern& last_probe() const { return last_probe_; }

  [[nodiscard]] Tally tally() const;
  /// The first few things that are waited for, in words. Throws std::bad_alloc.
  [[nodiscard]] std::string describe() const;

  Time tick(Time now);

 private:
  [[nodiscard]] bool probing() const { return probes_missed_ != probes_missed_seen_; }
  [[nodiscard]] bool is_stalled() const;

  Core& core_;
  const SendTable& sends_;
  const ReceiveTable& receives_;
  const UnexpectedPool& unexpected_;
  const Receiver& receiver_;
  const Handlers& handlers_;
  const Regions& regions_;
  const PeerMonitor& monitor_;
  std::uint64_t probes_missed_ = 0;
  std::uint64_t probes_missed_seen_ = 0;
  Pattern last_probe_;
  std::uint64_t traffic_seen_ = 0;
  Duration patience_ = core_.limits.stall_warning;
  Time next_look_{};
  Time stalled_since_ = never;
  bool reported_ = false;
};

}  // namespace sennit::detail
