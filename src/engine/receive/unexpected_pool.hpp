#pragma once

#include "engine/receive/receive_table.hpp"

namespace sennit::detail {

/// Owns the unexpected messages, counts their memory, and returns credit as messages are consumed.
class UnexpectedPool {
 public:
  UnexpectedPool(Core& core, ReceiveTable& receives)
      : core_(core), receives_(receives), messages_(core.limits.first_count) {}

  /// These throw std::bad_alloc.
  /// `file` puts the message in its queue, where it stays, as lost, if there is no memory for its bytes.
  template <typename File>
  void hold(const Arrival& arrival, File file) {
    if (arrival.held != nullptr) return file(*arrival.held);
    Unexpected& held = messages_.make();
    held.message = arrival.message;
    held.lost = Errc::no_resources;  // Until it has its bytes.
    held.eager = arrival.on_credit();
    file(held);
    if (arrival.transfer != nullptr) {
      held.transfer = arrival.transfer;
      arrival.transfer->holder = &held;
      return;
    }
    copy_bytes(allocate_payload(held).data(), arrival.payload.data(), arrival.payload.size());
    held.lost = Errc::ok;
  }
  MutableBytes allocate_payload(Unexpected& held) {
    const MutableBytes payload = held.payload.allocate(core_.memory, held.message.size);
    payload_bytes_ += payload.size();
    return payload;
  }

  /// Ends `receive` with a message that is whole or lost, and drops the message.
  void deliver(Unexpected& held, Receive& receive) {
    if (held.lost == Errc::ok) receive.buffer.fill(held.payload.bytes());
    receives_.end(receive, held.message, held.lost);
    drop(held);
  }
  void drop(Unexpected& held) {
    payload_bytes_ -= held.payload.size();
    messages_.recycle(held);
  }

  /// Owes the sender the credit of a consumed message, which cost `bytes`.
  void repay(Channel& channel, std::size_t bytes, std::size_t messages = 1) {
    if (channel.rx.credit.release(bytes, messages)) [[unlikely]]
      core_.channels.schedule(channel, Task::write);
  }

  [[nodiscard]] static std::uint64_t id_of(Unexpected& held) { return Pool<Unexpected>::id_of(held); }
  [[nodiscard]] Unexpected* find(std::uint64_t id) const { return messages_.find(id); }
  [[nodiscard]] std::size_t size() const { return messages_.size(); }
  [[nodiscard]] std::uint64_t bytes() const {
    return payload_bytes_ + messages_.size() * (sizeof(Unexpected) + sizeof(Transfer));
  }

 private:
  Core& core_;
  ReceiveTable& receives_;
  Pool<Unexpected> messages_;
  std::uint64_t payload_bytes_ = 0;
};

}  // namespace sennit::detail
