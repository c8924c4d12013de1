#pragma once

#include "engine/peer/channels.hpp"

namespace sennit::detail {

/// Limits the slices written to one peer in a row. A receiver that keeps up would otherwise starve the others
/// for a whole message.
class SliceTurn {
 public:
  SliceTurn(Channels& channels, Channel& channel) : channels_(channels), channel_(channel) {}

  /// Has the next writes lend their bytes, if the link borrows, and keep `loan` up to date. Null for copies.
  SliceTurn& lending(std::uint64_t* loan) {
    loan_ = channel_.connection()->traits().borrows ? loan : nullptr;
    return *this;
  }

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
      if (loan_ != nullptr) *loan_ = channel_.connection()->loan();
    }
    return true;
  }

 private:
  std::size_t write_slice(Slice slice, const Segments<Bytes>& bytes, std::size_t left) {
    Connection& connection = *channel_.connection();
    const Bytes run = bytes.run(slice.offset, left);
    if (run.empty()) return 0;
    return loan_ != nullptr && !bytes.packed() ? connection.lend_slice(slice, run)
                                               : connection.send_slice(slice, run);
  }
  std::size_t write_slice(Slice slice, RangeStream& ranges, std::size_t /*left*/) {
    return ranges.write_slice(*channel_.connection(), slice, loan_ != nullptr);
  }

  Channels& channels_;
  Channel& channel_;
  std::uint64_t* loan_ = nullptr;
  int slices_left_ = 8;
};

}  // namespace sennit::detail
