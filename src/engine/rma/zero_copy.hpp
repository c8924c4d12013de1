#pragma once

// The bytes of a long put or reply, which a link may move without a copy. Their owner pins them, and the
// other side reads them by RDMA or asks for slices after all. Nobody writes another process's memory.

#include "engine/rma/regions.hpp"
#include "engine/wire.hpp"

namespace sennit::detail {

struct ZeroCopySource {
  /// Pins the bytes and sends an RmaRts, once. Returns whether their slices must wait.
  bool holds_up(Connection& connection, std::uint64_t transfer, Bytes bytes, Regions& regions) {
    if (tried) return pinned != nullptr;
    std::unique_ptr<PinnedBuffer> made = connection.pin(bytes, regions.find_registered(bytes));
    if (made != nullptr &&
        !connection.send(bytes_of(wire::RmaRts{.transfer = transfer, .buffer = made->buffer}), {}))
      return true;
    tried = true;
    pinned = std::move(made);
    return pinned != nullptr;
  }
  /// Unpins the bytes if `fin` names them. Returns whether no slices are wanted.
  bool is_done_by(const wire::RmaFin& fin) {
    if (pinned == nullptr || pinned->buffer.guard != fin.guard) return false;
    pinned.reset();
    return fin.done != 0;
  }

  std::unique_ptr<PinnedBuffer> pinned;
  bool tried = false;
};

struct ZeroCopyTarget {
  /// Returns whether the read has begun.
  bool start(Connection& connection, const wire::RmaRts& rts, ReadTarget into, Regions& regions) {
    into.memory = regions.find_registered(into.bytes);
    transfer = rts.transfer == wire::put_transfer ? wire::put_transfer : wire::reply_transfer;
    guard = rts.buffer.guard;
    read = connection.start_read(rts.buffer, into, transfer);
    return read != nullptr;
  }
  wire::RmaFin end(bool done) {
    read.reset();
    return {.transfer = transfer, .guard = guard, .done = done ? 1U : 0U};
  }

  std::unique_ptr<RdmaRead> read;
  std::uint64_t transfer = 0;
  std::uint64_t guard = 0;
};

}  // namespace sennit::detail
