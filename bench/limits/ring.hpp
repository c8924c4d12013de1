#pragma once

#include <array>
#include <cstdint>

#include "measure/cache_line.hpp"

namespace bench {

/// A Transport that copies through a shared ring in each direction, and does nothing else. A large message
/// is pipelined: the receiver empties one slot while the sender fills the next.
class RingTransport {
 public:
  static constexpr std::size_t kSlots = 8;
  static constexpr std::size_t kSlotSize = std::size_t{32} << 10;

  struct Ring {
    std::array<Counter, kSlots> filled;  ///< For each slot, how many pieces had been sent when it was filled.
    Counter emptied;
    alignas(4096) std::array<std::array<std::byte, kSlotSize>, kSlots> slots;
  };
  using Rings = std::array<Ring, 2>;

  RingTransport(Rings& rings, bool leader)
      : outgoing_(rings[leader ? 0 : 1]), incoming_(rings[leader ? 1 : 0]) {}

  void send(ConstBytes message);
  void receive(Bytes buffer);
  void send_and_receive(ConstBytes message, Bytes buffer);
  void finish() {}
  void poll() {}

 private:
  Ring& outgoing_;
  Ring& incoming_;
  std::uint64_t sent_ = 0;
  std::uint64_t received_ = 0;
};

}  // namespace bench
