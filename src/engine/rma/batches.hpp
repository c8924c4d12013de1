#pragma once

#include "base/pool.hpp"
#include "engine/rma/range_stream.hpp"
#include "engine/rma/regions.hpp"

namespace sennit::detail {

/// The least part of a region that holds some ranges. Checking that checks them all.
struct Extent {
  std::uint64_t start = 0;
  std::uint64_t size = 0;
};

/// One put or get of a batch, at its initiator.
struct BatchTransfer {
  Peer peer;
  Key local;
  Key remote;
  Extent remote_extent;
  RangeStream stream;

  std::size_t listed = 0;  ///< Ranges that the target has been sent.
  RangeCursor cursor{};    ///< These two are for a copy through a window.
  std::uint64_t copied = 0;
};

/// The batches that have been prepared.
class Batches {
 public:
  explicit Batches(Regions& regions) : regions_(regions) {}

  /// These throw std::bad_alloc.
  Result<Batch> prepare(Key local, Peer peer, Key remote, std::span<const Range> ranges);
  Result<std::unique_ptr<BatchTransfer>> select(Batch batch, const Selection& selection);

  Status release(Batch batch);
  /// For a region that is being revoked. False if no transfer can have it as its local side.
  bool forget(Key local) { return local_keys_.erase(local) > 0; }

 private:
  struct Summary {
    std::uint64_t size = 0;
    Extent local;
    Extent remote;
  };
  struct Prepared {
    Peer peer;
    Key remote;
    Grant local;
    RangeList ranges;
    Summary summary;
  };

  static Result<Summary> summarize(std::span<const Range> ranges);
  static Result<RangeList> pick(const std::vector<Range>& ranges, const Selection& selection);

  Regions& regions_;
  Pool<Prepared> prepared_;
  std::set<Key> local_keys_;
};

}  // namespace sennit::detail
