#pragma once

#include <memory>
#include <vector>

#include "measure/patterns/one_way.hpp"

namespace bench {

/// Gives each side's `transport` `count` peers, in the other process, that trade one message with it and are
/// never polled again. `make` returns a new transport in a unique_ptr. Both processes call this, keep the
/// result while they measure, and then connect() their transports to each other.
template <Transport T>
[[nodiscard]] std::vector<std::unique_ptr<T>> meet_idle_peers(T& transport, const Side& side,
                                                              std::size_t count, const auto& make) {
  std::vector<std::unique_ptr<T>> peers;
  for (std::size_t meeting = 0; meeting < 2 * count; ++meeting) {
    const bool hosting = side.leader == (meeting < count);
    T& mine = hosting ? *peers.emplace_back(make()) : transport;
    mine.connect(side.control);
    greet(mine, side);
  }
  return peers;
}

}  // namespace bench
