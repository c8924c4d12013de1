#pragma once

#include "engine/receive/unexpected_pool.hpp"
#include "engine/rma/zero_copy.hpp"

namespace sennit::detail {

/// The receiving side of the rendezvous: answer an RTS, place its slices, and pull it if none come.
class RendezvousReceiver {
 public:
  RendezvousReceiver(Core& core, ReceiveTable& receives, UnexpectedPool& unexpected, ZeroCopy& zero_copy)
      : core_(core),
        receives_(receives),
        unexpected_(unexpected),
        zero_copy_(zero_copy),
        pool_(core.limits.first_count) {}

  /// A transfer that waits for start() or take_in(). Throws std::bad_alloc.
  Transfer& park(Channel& channel, const Message& message, const wire::Rts& rts, const wire::Header& header);
  /// Directs a transfer, whether parked or being taken in, to a receive.
  void start(Transfer& transfer, Receive& receive);
  /// Ends a parked transfer without its bytes. Its sender sees a success.
  void decline(Transfer& transfer);
  /// Moves a parked payload into its holder, which frees the sender. Throws std::bad_alloc.
  void take_in(Transfer& transfer);
  /// Leaves the transfer parked if there is no memory.
  bool try_take_in(Transfer& transfer) noexcept;

  /// Ends a transfer whose receive is being cancelled, and tells its sender.
  void abandon(Transfer& transfer, Errc why);
  /// Ends the transfer of an RTS that its sender has cancelled. Returns its holder, if that is left.
  Unexpected* on_rts_cancel(Channel& channel, const wire::RtsCancel& rts_cancel);
  /// Whether that transfer's bytes go into the engine's memory, with no receive waiting for them.
  [[nodiscard]] bool is_taken_in(std::uint64_t id) const {
    const Transfer* transfer = pool_.find(id);
    return transfer != nullptr && transfer->receive == nullptr;
  }

  template <typename Predicate>
  [[nodiscard]] Transfer* find_moving(Predicate wanted) const {
    Transfer* found = nullptr;
    core_.channels.for_each([&](const Channel& channel) {
      if (found == nullptr)
        found = channel.rx.moving.find(
            [&](const Transfer& each) { return each.receive != nullptr && wanted(*each.receive); });
    });
    return found;
  }

  Sink::Placement place(Channel& channel, Slice slice, std::size_t size);
  void on_placed(Channel& channel, Slice slice, std::size_t size);
  /// Gives an Unpacker a slice where the link has it. False if the slice is for none, and nothing happened.
  bool unpack(Channel& channel, Slice slice, Bytes bytes);
  /// Must precede a receive with an Unpacker. Throws std::bad_alloc.
  void expect_packed() { landing_.resize(packed_part); }

  /// False if the frame breaks the protocol.
  [[nodiscard]] bool on_vouch(const Channel& channel, const wire::Vouch& vouch);
  void on_rdma_read(Channel& channel, std::uint64_t id, bool whole);

  /// Pulls, or asks for, the postponed transfers.
  void advance(Channel& channel);
  /// These free a sender without touching a receive's buffer: by asking for the postponed transfers as
  /// slices, or by sending the FIN of a finished RDMA read early.
  void ask_for_postponed(Channel& channel);
  void release_sender(std::uint64_t id) const;
  /// Pulls from senders that have stopped making calls.
  Time tick(Time now);
  /// Ends all of a peer's transfers. Messages that are still unmatched stay in the queue, as lost.
  void fail(Channel& channel, Errc reason);

 private:
  void begin(Transfer& transfer, std::uint64_t wanted);
  [[nodiscard]] Transfer* find(const Channel& channel, Slice slice) const;

  void move(Transfer& transfer, Pulling pulling);
  void postpone(Transfer& transfer, Pulling pulling);
  bool pull_up_to(Transfer& transfer, std::uint64_t end);
  bool pull(Transfer& transfer);
  bool start_read(Transfer& transfer);
  void ask_for_slices(Transfer& transfer);
  Time pull_if_silent(Channel& channel, Time now);
  static MutableBytes room(Transfer& transfer, std::uint64_t offset);
  static bool is_unpacked(const Transfer& transfer) {
    return transfer.holder == nullptr && transfer.receive != nullptr && transfer.receive->buffer.packed();
  }
  bool is_expected(const Transfer& transfer, Channel& channel, Slice slice, std::size_t size);
  void count(Transfer& transfer, std::size_t size);
  void end(Transfer& transfer, Errc status);

  Core& core_;
  ReceiveTable& receives_;
  UnexpectedPool& unexpected_;
  ZeroCopy& zero_copy_;
  Pool<Transfer> pool_;
  std::vector<std::byte> landing_;  // Where a link reads a slice for an Unpacker.
};

}  // namespace sennit::detail
