#pragma once

#include "engine/core.hpp"

namespace sennit::detail {

/// Owns the receives, and ends them. Truncation and the release of multi-receive buffers happen only here.
class ReceiveTable {
 public:
  explicit ReceiveTable(Core& core) : core_(core), pool_(core.limits.first_count) {}

  /// A receive with its completion reserved. Throws std::bad_alloc.
  Receive& open(const Reporting& reporting, Segments<MutableBytes> buffer) {
    if (Receive* spare = take_spare()) withdraw(*spare);
    core_.completions.make_room();
    Receive& receive = pool_.make(reporting, std::move(buffer));
    core_.completions.reserve();
    return receive;
  }

  /// A plain receive that has ended, and has its next completion reserved already. Null if there is none.
  Receive* take_spare() {
    if (spare_ == nullptr) [[unlikely]]
      return nullptr;
    --spares_;
    return std::exchange(spare_, spare_->next);
  }
  /// Takes back `count` plain receives, which are linked, have ended, and still have their reservations.
  void shelve(Receive& first, Receive& last, std::size_t count) {
    last.next = std::exchange(spare_, &first);
    spares_ += count;
  }

  /// For a receive that has just been opened. Throws std::bad_alloc, and has then taken it back.
  void set_deadline(Receive& receive, Time when);
  [[nodiscard]] Receive* find(std::uint64_t id) const { return pool_.find(id); }
  [[nodiscard]] std::size_t size() const { return pool_.size() - spares_; }

  /// Ends a receive that has matched `message`. If `status` is ok, all that fits has been placed.
  void end(Receive& receive, const Message& message, Errc status) {
    if (receive.discard) [[unlikely]]
      return withdraw(receive);
    const std::uint64_t placed = status == Errc::ok ? std::min(message.size, receive.buffer.size()) : 0;
    const std::uint64_t cut = status == Errc::ok ? message.size - placed : 0;
    const bool released = receive.whole != nullptr && end_part(receive);
    core_.completions.complete(receive.reporting, cut > 0 ? Errc::truncated : status, [&](Completion& done) {
      done.operation = receive.operation;
      done.buffer = receive.buffer.data();
      done.size = placed;
      done.tag = message.space == Space::tagged ? message.tag : 0;
      done.data = message.data;
      done.peer = message.peer;
      done.tagged = message.space == Space::tagged;
      done.has_data = message.has_data;
      done.cut = cut;
      done.released = released;
    });
    if (receive.whole != nullptr) settle(*receive.whole, released);
    if (!receive.plain || !core_.completions.has_room()) return pool_.recycle(receive);
    core_.completions.reserve();
    receive.transfer = nullptr;
    shelve(receive, receive, 1);
  }

  /// Ends a receive that has left the posted queue without a message. A multi-receive buffer ends once the
  /// messages on their way into it have.
  void end_unmatched(Receive& receive, Errc status);

  /// Whether a multi-receive buffer should take a message. An unused one takes any, even if too long.
  [[nodiscard]] static bool fits(const Receive& whole, std::uint64_t size);
  /// The next part of a multi-receive buffer. If it is the last, the buffer is now `retired`.
  /// Throws std::bad_alloc.
  Receive& carve(Receive& whole, std::uint64_t size);

 private:
  void withdraw(Receive& receive) {
    core_.completions.unreserve();
    pool_.recycle(receive);
  }
  static bool end_part(Receive& part);
  void settle(Receive& whole, bool released);

  Core& core_;
  Receive* spare_ = nullptr;
  std::size_t spares_ = 0;
  Pool<Receive> pool_;
};

}  // namespace sennit::detail
