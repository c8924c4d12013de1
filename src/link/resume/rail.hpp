#pragma once

#include <array>

#include "link/duplex.hpp"
#include "link/resume/pace.hpp"

namespace sennit::detail::resume {

/// After the hellos, a connection carries segments: this, and then `size` bytes of the stream.
struct SegmentHeader {
  enum class Kind : std::uint8_t {
    data,         ///< Without bytes it is an ack.
    ack_request,  ///< From a host whose kernel cannot say what has arrived.
    leave,        ///< This connection is given up for another.
    end,          ///< The stream ends at `offset`.
    park,         ///< This connection ends, and none is needed until there is something to send.
  };

  std::uint64_t offset = 0;
  std::uint64_t received = 0;  ///< How many bytes the sender has had in order.
  std::uint32_t size = 0;
  Kind kind = Kind::data;
  std::array<std::uint8_t, 11> reserved{};
};
static_assert(sizeof(SegmentHeader) == 32);

/// These outlive a connection.
struct RailCounters {
  std::uint64_t sent = 0;
  std::uint64_t repeated = 0;  ///< Those of `sent` that had been sent before, on any rail.
  std::uint64_t received = 0;
};

/// One connection of a ResumableStream.
struct Rail {
  Rail(Duplex& its_pipe, RailCounters& its_counters, std::uint8_t its_route)
      : pipe(its_pipe), counters(its_counters), route(its_route) {}

  /// Whether it has bytes that the kernel has not taken.
  [[nodiscard]] bool busy() const { return out.header_left > 0 || out.at < out.end || out.held_back; }

  Duplex& pipe;
  RailCounters& counters;
  std::uint8_t route;  ///< Short segments take the lowest.

  struct {
    bool open = false;
    bool held_back = false;
    SegmentHeader header;
    std::size_t header_left = 0;
    std::uint64_t at = 0;  ///< The rest of the segment, as positions in the stream.
    std::uint64_t end = 0;
    std::uint64_t written = 0;  ///< With the headers.
    Pace pace;
  } out;

  struct {
    bool open = true;
    SegmentHeader::Kind last = SegmentHeader::Kind::data;  ///< Of the latest segment.
    std::array<std::byte, sizeof(SegmentHeader)> header{};
    std::size_t header_filled = 0;
    std::uint64_t at = 0;
    std::uint64_t end = 0;
  } in;
};

}  // namespace sennit::detail::resume
