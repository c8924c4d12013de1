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
  std::unique_ptr<RangeStream> ranges;  ///< Of a batch, or of a long put to a GPU.
  std::uint64_t placed = 0;
  ZeroCopyTarget target_read;
};

/// A reply that is waiting for room in the link. A short one has been copied; a long one is read as it goes.
struct Response : ListNode<Response> {
  /// Null unless it is a batch's, or a long one from a GPU.
  [[nodiscard]] RangeStream* ranges() const {
    return batch != nullptr ? batch->ranges.get() : from_gpu.get();
  }

  Grant source;
  Payload copy;
  std::unique_ptr<Incoming> batch;
  std::unique_ptr<RangeStream> from_gpu;
  std::uint64_t sent = 0;
  ZeroCopySource source_pin;
};

}  // namespace sennit::detail
