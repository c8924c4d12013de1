#pragma once

#include "engine/holdings.hpp"

namespace sennit::detail {

/// The receiving side of the rendezvous: answer an offer, place its slices, and pull it if none come.
class Transfers {
 public:
  Transfers(Core& core, Deliveries& deliveries, Holdings& holdings)
      : core_(core), deliveries_(deliveries), holdings_(holdings) {}

  /// A transfer that waits for start() or take_in(). Throws std::bad_alloc.
  Transfer& park(Channel& channel, const Message& message, const wire::Offer& offer, std::uint8_t flags);
  /// Directs a transfer, whether parked or being taken in, to a receive.
  void start(Transfer& transfer, Receive& receive);
  /// Ends a parked transfer without its bytes. Its sender sees a success.
  void decline(Transfer& transfer);
  /// Fetches a parked payload into its holder, which frees the sender. Throws std::bad_alloc.
  void take_in(Transfer& transfer);

  Sink::Placement place(Channel& channel, Slice slice, std::size_t size);
  void on_placed(Channel& channel, Slice slice, std::size_t size);

  /// Pulls from senders that have stopped making calls.
  Time tick(Time now);
  /// Ends all of a peer's transfers. Messages that are still unmatched stay in the queue, as lost.
  void fail(Channel& channel, Errc reason);

 private:
  void begin(Transfer& transfer, std::uint64_t wanted);
  bool pull(Transfer& transfer);
  Time pull_if_silent(Channel& channel, Time now);
  static MutableBytes room(Transfer& transfer, std::uint64_t offset);
  void end(Transfer& transfer, Errc status);

  Core& core_;
  Deliveries& deliveries_;
  Holdings& holdings_;
  Pool<Transfer> transfers_;
};

}  // namespace sennit::detail
