#pragma once

#include "base/recycler.hpp"
#include "engine/completion_queue.hpp"
#include "engine/deadlines.hpp"
#include "engine/peer/channels.hpp"

namespace sennit::detail {

/// What the parts of the engine share.
struct Core {
  Core(const Limits& chosen, Log& sink, const Clock& clock, std::vector<std::unique_ptr<Link>> in_order)
      : limits(chosen),
        log(sink),
        links(std::move(in_order)),
        channels(limits, log, links, completions),
        deadlines(clock) {}

  const Limits limits;
  Log& log;
  std::vector<std::unique_ptr<Link>> links;  ///< Best first.
  CompletionQueue completions;
  Channels channels;
  Deadlines deadlines;
  /// By Level: why sends to a departed peer never reached it. The next flush of all peers reports this.
  std::array<Errc, 3> missed{};
  bool relieved = false;        ///< Credit, room or a slot has come free since a send was last `busy`.
  bool oversubscribed = false;  ///< Other processes want this core.
  bool away = false;            ///< The program is making no calls. See Spool.
  std::uint64_t spooled_bytes = 0;
  bool closing = false;
  /// Grows whenever the program posts or sets up something that can wait.
  std::uint64_t posts = 0;
  Recycler memory;
};

}  // namespace sennit::detail
