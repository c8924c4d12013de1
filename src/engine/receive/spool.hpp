#pragma once

#include "engine/call/handlers.hpp"
#include "engine/rma/target.hpp"

namespace sennit::detail {

/// Stands between the links and the engine while frames have to be read but cannot yet be acted on, and
/// replays them later in each peer's order.
///
/// That happens while the program is away, making no calls. Its buffers, counters and handlers must not be
/// touched then, since it may be about to free them. But a closing peer must get rid of its messages, and
/// allocated memory is Sennit's own. So requests for allocated memory are served, RTSs are held where
/// Overdraft can take them in, and all else is kept as it came. It also happens for a call whose handler is
/// not yet set, and what follows it.
///
/// At other times the links talk to the engine directly, so this costs a message nothing.
class Spool final : private Sink {
 public:
  /// `on_closing` hears at once of a peer whose close is still in the spool.
  Spool(Core& core, Sink& engine, const Handlers& handlers, const RmaTarget& target,
        const RendezvousReceiver& rendezvous, std::function<void(Channel&)> on_closing);
  Spool(const Spool&) = delete;
  Spool& operator=(const Spool&) = delete;
  ~Spool() = default;

  /// Has the links talk to this, until replay() has left nothing.
  void engage();
  [[nodiscard]] bool engaged() const { return engaged_; }
  /// Whether the links must not be read.
  [[nodiscard]] bool full() const;

  /// Hands the engine all that need wait no longer. Returns whether there was any.
  bool replay();
  [[nodiscard]] bool can_replay() const;

  /// From now on no call waits for its handler.
  void release_calls();
  Time tick(Time now);

  /// Whether the engine must hand the RTS that it is parking to keep_rts(), and not match it.
  [[nodiscard]] bool keeps_rts() const { return rts_ != nullptr; }
  /// `route` runs when the RTS is replayed.
  void keep_rts(std::function<void(Bytes)> route) { rts_->replay = std::move(route); }

 private:
  std::optional<Peer> on_hello(const Contact& contact) override { return engine_.on_hello(contact); }
  void on_frame(Peer peer, Bytes frame) override;
  Placement place(Peer peer, Slice slice, std::size_t size) override;
  void on_placed(Peer peer, Slice slice, std::size_t size) override;
  void on_rdma_read(Peer peer, std::uint64_t transfer, bool whole) override;
  void on_rdma_op(Peer peer, std::uint64_t id, RdmaOp::End end, Bytes result) override;
  void on_window(Peer peer, std::unique_ptr<Window> window) override {
    engine_.on_window(peer, std::move(window));
  }
  void on_found(Peer peer, const Contact& contact, const Contact& route) override;
  void on_moved(Peer peer, std::string_view name) override { engine_.on_moved(peer, name); }
  void on_writable(Peer peer) override { engine_.on_writable(peer); }
  void on_gone(Peer peer, Errc how) override { engine_.on_gone(peer, how); }

  [[nodiscard]] bool is_clear(const Channel& channel) const {
    return !core_.away && channel.spool.entries.empty();
  }
  [[nodiscard]] bool must_wait(const std::optional<HandlerId>& handler) const;
  [[nodiscard]] bool is_ready(const Channel& channel) const;
  [[nodiscard]] bool passes(const Channel& channel, wire::Kind kind, Bytes frame) const;
  [[nodiscard]] bool passes_bytes(const Channel& channel, std::uint64_t transfer) const;
  void keep_message(Channel& channel, const wire::Header& header, std::optional<HandlerId> handler,
                    Bytes frame);
  template <typename Replay>
  Spooled* keep(Channel& channel, Bytes bytes, bool on_credit, Replay replay) noexcept;
  void forgive(Channel& channel);
  void slow_down(Channel& channel);

  Core& core_;
  Sink& engine_;
  const Handlers& handlers_;
  const RmaTarget& target_;
  const RendezvousReceiver& rendezvous_;
  std::function<void(Channel&)> on_closing_;
  bool engaged_ = false;
  bool holding_calls_;
  Time grace_ends_;  // `never` once it has ended.
  std::uint64_t without_credit_ = 0;
  Spooled* rts_ = nullptr;
  std::vector<std::byte> landing_;  // For a piece of a slice.
  bool placed_directly_ = false;
};

}  // namespace sennit::detail
