#pragma once

#include <memory_resource>

#include "engine/channels.hpp"
#include "engine/completion_queue.hpp"

namespace sennit::detail {

/// What the parts of the engine share.
struct Core {
  Core(const Limits& chosen, Log& sink, std::vector<std::unique_ptr<Link>> in_order)
      : limits(chosen), log(sink), links(std::move(in_order)), channels(limits, log, links, completions) {}

  const Limits limits;
  Log& log;
  std::vector<std::unique_ptr<Link>> links;  ///< Best first.
  CompletionQueue completions;
  Channels channels;
  bool relieved = false;  ///< Credit, room or a slot has come free since a send was last `busy`.
  /// For Payloads. It recycles blocks up to the size of an inject, and passes larger ones to the heap.
  std::pmr::unsynchronized_pool_resource memory{
      {.max_blocks_per_chunk = 256, .largest_required_pool_block = max_inject_size}};
};

}  // namespace sennit::detail
