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
      const std::size_t sent =
          channel_.connection()->send_slice({transfer, offset}, bytes.run(offset, end - offset));
      if (sent == 0) return false;
      offset += sent;
    }
    return true;
  }

 private:
  Channels& channels_;
  Channel& channel_;
  int slices_left_ = 8;
};

}  // namespace sennit::detail
