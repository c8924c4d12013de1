#pragma once

#include <array>
#include <cstdint>
#include <cstring>

#include "measure/cache_line.hpp"
#include "measure/work.hpp"

namespace bench {

/// A Transport for 8-byte messages, packed into shared memory with no headers and announced a burst at a
/// time. It relies on the acknowledgement of each window to keep the sender from lapping the receiver.
class WordTransport {
 public:
  using Word = std::uint64_t;
  struct Ring {
    Counter announced;
    std::array<Word, 4 * kWindow> words;
  };
  using Rings = std::array<Ring, 2>;

  WordTransport(Rings& rings, bool leader)
      : outgoing_(rings[leader ? 0 : 1]), incoming_(rings[leader ? 1 : 0]) {}

  void send(ConstBytes message) {
    std::memcpy(&outgoing_.words[sent_++ % outgoing_.words.size()], message.data(), sizeof(Word));
  }

  void receive(Bytes buffer) {
    while (received_ == arrived_) {
      // The message awaited may be the answer to one that is not yet announced.
      finish();
      arrived_ = incoming_.announced.value.load(std::memory_order_acquire);
    }
    std::memcpy(buffer.data(), &incoming_.words[received_++ % incoming_.words.size()], sizeof(Word));
  }

  void finish() {
    if (announced_ != sent_) outgoing_.announced.publish(announced_ = sent_);
  }

  void poll() {}

 private:
  Ring& outgoing_;
  const Ring& incoming_;
  std::uint64_t sent_ = 0;
  std::uint64_t announced_ = 0;
  std::uint64_t arrived_ = 0;
  std::uint64_t received_ = 0;
};

}  // namespace bench
