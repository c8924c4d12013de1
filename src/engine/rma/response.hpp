#pragma once

#include "base/list.hpp"
#include "base/payload.hpp"
#include "engine/rma/range_stream.hpp"
#include "engine/rma/regions.hpp"
#include "engine/rma/zero_copy.hpp"
#include "engine/wire.hpp"

namespace sennit::detail {

/// A peer's put, get or atomic, checked against the regions.
struct Incoming {
  wire::Request request{};
  std::uint64_t data = 0;
  wire::SignalBody signal{};
  Grant target;
  Grant signal_target;
  std::uint64_t size = 0;  ///< What it moves, which for a batch is not all that the request names.
  std::unique_ptr<RangeStream> ranges;
  std::uint64_t placed = 0;
  /// A put to a GPU lands here, where `target` then points, on its way to `on_gpu`.
  std::vector<std::byte> staged;
  std::byte* on_gpu = nullptr;
  ZeroCopyTarget target_read;
};

/// A reply that is waiting for room in the link. A short one has been copied; a long one is read as it goes.
struct Response : ListNode<Response> {
  Grant source;
  Payload copy;
  std::unique_ptr<Incoming> batch;
  std::uint64_t sent = 0;
  ZeroCopySource source_pin;
};

}  // namespace sennit::detail
