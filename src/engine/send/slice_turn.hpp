#pragma once

#include "engine/peer/channels.hpp"

namespace sennit::detail {

/// Limits the slices written to one peer in a row. A receiver that keeps up would otherwise starve the others
/// for a whole message.
class SliceTurn {
 public:
  SliceTurn(Channels& channels, Channel& channel) : channels_(channels), channel_(channel) {}

  /// Moves `offset` towards `end`, and returns whether it got there. If not, the channel is scheduled again
  /// when the link would take more.
  template <typename Source>
  bool write(std::uint64_t transfer, Source&& bytes, std::uint64_t& offset, std::uint64_t end) {
    while (offset < end) {
      if (channel_.tx.paused) return false;
      if (slices_left_-- == 0) {
        channels_.schedule(channel_, Task::write);
        return false;
      }
      const std::size_t sent = write_slice({transfer, offset}, bytes, end - offset);
      if (sent == 0) return false;
      offset += sent;
    }
    return true;
  }

 private:
  std::size_t write_slice(Slice slice, const Segments<Bytes>& bytes, std::size_t left) {
    return channel_.connection()->send_slice(slice, bytes.run(slice.offset, left));
  }
  std::size_t write_slice(Slice slice, RangeStream& ranges, std::size_t /*left*/) {
    return ranges.write_slice(*channel_.connection(), slice);
  }

  Channels& channels_;
  Channel& channel_;
  int slices_left_ = 8;
};

}  // namespace sennit::detail
