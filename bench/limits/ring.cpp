#include "limits/ring.hpp"

#include <algorithm>
#include <cstring>

namespace bench {

void RingTransport::send(ConstBytes message) {
  while (!message.empty()) {
    const std::size_t slot = sent_ % kSlots;
    const std::size_t size = std::min(message.size(), kSlotSize);
    if (sent_ >= kSlots) outgoing_.emptied.await(sent_ - kSlots + 1);
    std::memcpy(outgoing_.slots[slot].data(), message.data(), size);
    outgoing_.filled[slot].publish(++sent_);
    message = message.subspan(size);
  }
}

void RingTransport::receive(Bytes buffer) {
  while (!buffer.empty()) {
    const std::size_t slot = received_ % kSlots;
    const std::size_t size = std::min(buffer.size(), kSlotSize);
    incoming_.filled[slot].await(++received_);
    std::memcpy(buffer.data(), incoming_.slots[slot].data(), size);
    incoming_.emptied.publish(received_);
    buffer = buffer.subspan(size);
  }
}

void RingTransport::send_and_receive(ConstBytes message, Bytes buffer) {
  // Sends run half a ring ahead, so that neither side waits for the piece that the other is writing.
  const auto send_up_to = [&](std::size_t size) {
    send(message.first(std::min(message.size(), size)));
    message = message.subspan(std::min(message.size(), size));
  };
  send_up_to(kSlots / 2 * kSlotSize);
  while (!buffer.empty()) {
    const std::size_t size = std::min(buffer.size(), kSlotSize);
    receive(buffer.first(size));
    buffer = buffer.subspan(size);
    send_up_to(kSlotSize);
  }
}

}  // namespace bench
