#pragma once

#include "base/random.hpp"
#include "engine/call/calls.hpp"
#include "engine/canceller.hpp"
#include "engine/peer/closer.hpp"
#include "engine/peer/lookups.hpp"
#include "engine/peer/snapshot.hpp"
#include "engine/receive/overdraft.hpp"
#include "engine/receive/spool.hpp"
#include "engine/rma/target.hpp"
#include "engine/rma/windows.hpp"
#include "engine/send/sender.hpp"

namespace sennit::detail {

/// Checks the user's calls and the peers' frames, and hands each to its part. protocol.hpp chooses eager or
/// rendezvous, peer/credit.hpp has flow control, and peer/peer_monitor.hpp declares peers dead.
///
/// It makes no system call: time, randomness and links are given to it. Its owner calls progress() often and
/// tick() when that asks.
class Engine final : private Sink {
 public:
  /// The links come best first. `log`, `random` and `clock` must outlive it.
  Engine(const Limits& limits, Log& log, Random& random, const Clock& clock,
         std::vector<std::unique_ptr<Link>> links);
  ~Engine() = default;

  // The calls of Endpoint. They throw std::bad_alloc, and have then had no effect.
  Result<Peer> add_peer(const Contact& contact);
  [[nodiscard]] std::optional<Contact> contact_of(Peer peer) const;
  [[nodiscard]] std::string_view link_to(Peer peer) const;
  Status send(Peer to, Tag tag, Bytes message, const SendOptions& options);
  Status send(Peer to, Tag tag, std::span<const Bytes> pieces, const SendOptions& options);
  Status send_packed(Peer to, Tag tag, const Packer& message, const SendOptions& options);
  Status inject(Peer to, Tag tag, Bytes message, const InjectOptions& options);
  /// Fast paths. If false, nothing happened.
  bool inject_at_once(Peer to, Tag tag, Bytes message, const InjectOptions& options) noexcept;
  /// Without `search` it also gives up if any message is unexpected, and then needs fewer registers.
  bool receive_at_once(Peer from, Tag tag, MutableBytes buffer, const ReceiveOptions& options,
                       bool search = true);
  Status receive(Peer from, Tag tag, std::span<const MutableBytes> pieces, const ReceiveOptions& options);
  Status receive_packed(Peer from, Tag tag, const Unpacker& into, const ReceiveOptions& options);
  Status receive_packed(const Claim& claim, const Unpacker& into, const ReceiveOptions& options);
  Status receive_many(Peer from, Tag tag, MutableBytes buffer, std::size_t min_free,
                      const ReceiveOptions& options);
  Status receive(const Claim& claim, std::span<const MutableBytes> pieces, const ReceiveOptions& options,
                 bool discard);
  Result<Claim> probe(Peer from, Tag tag, std::uint64_t ignore, bool claim);
  Status cancel(void* context, const CancelOptions& options);
  Status flush(Peer peer, const FlushOptions& options);
  Status watch(Peer peer, void* context);
  /// `gpu` is null for host memory.
  Result<Key> expose(MutableBytes memory, const RegionOptions& options, GpuMemory* gpu = nullptr);
  Result<Mapped> map(Peer peer, Key key);
  Result<Allocated> allocate(std::size_t size, const RegionOptions& options);
  Status revoke(Key key);
  void hold_notices(bool on) { target_.hold_notices(on); }
  Status put(Peer to, Remote at, std::span<const Bytes> pieces, const RemoteOptions& options);
  Status get(Peer from, Remote at, std::span<const MutableBytes> pieces, const RemoteOptions& options);
  /// `results` is null unless it fetches.
  Status atomic(Peer peer, Remote at, const Atomic& atomic, const std::span<const MutableBytes>* results,
                const RemoteOptions& options);
  /// These are for Segments that have a GpuStream, and are longer than any frame.
  void set_gpu(GpuMemory& gpu) { zero_copy_.set_gpu(gpu); }
  Status send_streamed(Peer to, Tag tag, Segments<Bytes> message, const SendOptions& options);
  Status receive_streamed(Peer from, Tag tag, Segments<MutableBytes> buffer, const ReceiveOptions& options);
  Status receive_streamed(const Claim& claim, Segments<MutableBytes> buffer, const ReceiveOptions& options);
  Status put_streamed(Peer to, Remote at, Segments<Bytes> bytes, const RemoteOptions& options);
  Status get_streamed(Peer from, Remote at, Segments<MutableBytes> buffer, const RemoteOptions& options);

  Result<Batch> prepare(Key local, Peer peer, Key remote, std::span<const Range> ranges);
  Status release(Batch batch) { return batches_.release(batch); }
  /// `action` is `put` or `get`.
  Status transfer(Operation action, Batch batch, const Selection& selection, const RemoteOptions& options);

  Status set_handler(HandlerId id, Handler handler);
  Status serve();
  Status call(Peer to, HandlerId id, std::span<const Bytes> pieces, std::span<const MutableBytes> reply,
              const CallOptions& options);
  Status reply(Ticket ticket, std::span<const Bytes> pieces, const ReplyOptions& options);

  /// The collectives, as the engine sees them.
  class Layer {
   public:
    /// Returns whether it had an operation with that context.
    virtual bool cancel(void* context, bool only_one) = 0;
    /// Returns when it is next needed.
    virtual Time tick(Time now) = 0;
    /// Ends all of its operations.
    virtual void close() noexcept = 0;

   protected:
    ~Layer() = default;
  };
  /// Work of the Layer's that waits for something other than the engine's operations.
  class Polled : public ListNode<Polled> {
   public:
    /// These may post, cancel and schedule continuations, but not start or stop any polling.
    virtual void poll() noexcept = 0;
    virtual Time tick(Time now) noexcept = 0;

   protected:
    ~Polled() = default;
  };
  /// A message of the Layer's. Its end goes to `next`, if that is not null.
  struct Internal {
    Space space;
    Peer peer;
    std::uint64_t tag;
    Continuation* next;
  };
  // The Layer's calls, in engine_layer.cpp. Those that post throw std::bad_alloc.
  void attach(Layer& layer) { layer_ = &layer; }
  /// If true, the send is over, and `next` hears nothing of it.
  bool send_at_once(const Internal& how, Bytes message, std::uint32_t data);
  Errc send(const Internal& how, Bytes message, std::uint32_t data, Level level = Level::reusable);
  void receive(const Internal& how, MutableBytes buffer);
  void receive(const Internal& how, const Unpacker& into);
  /// Ends all that names `next`, which is not resumed.
  void cancel(Continuation& next) noexcept;
  void start_polling(Polled& work) { polled_work_.push_back(work); }
  void stop_polling(Polled& work) { polled_work_.remove(work); }
  /// Gives the peer a window on allocated memory, if its link can, ahead of the next message.
  void share(Peer peer, Key key);
  [[nodiscard]] const Limits& limits() const { return core_.limits; }
  [[nodiscard]] bool oversubscribed() const { return core_.oversubscribed; }
  /// Like contact_of(), but for a port it gives whoever has been found there.
  [[nodiscard]] std::optional<Contact> identity_of(Peer peer) const;
  /// Has the Layer's tick() called at that time, or soon after.
  void tick_layer_by(Time when) { layer_due_ = std::min(layer_due_, when); }
  /// Drops the Layer's messages with this tag from now on, as far as there is memory to note that.
  void retire(std::uint64_t tag) noexcept;
  [[nodiscard]] bool is_retired(std::uint64_t tag) const { return receiver_.is_retired(tag); }
  [[nodiscard]] Time time_after(Duration span) const { return core_.deadlines.after(span); }

  struct Load {
    std::size_t sends;
    std::size_t receives;
    std::uint64_t held_bytes;  ///< For messages and calls that nothing has taken yet.
  };
  [[nodiscard]] Load load() const {
    return {sends_.size(), receives_.size(), unexpected_.bytes() + core_.spooled_bytes};
  }
  /// Without the links and the location. Throws std::bad_alloc.
  [[nodiscard]] Snapshot snapshot() const { return take_snapshot(core_.channels, receiver_); }

  CompletionQueue& completions() { return core_.completions; }
  /// Whether a send that was `busy` may now succeed. Asking forgets it.
  bool take_relief();
  /// Whether anything has happened that a waiter could be waiting for. Asking forgets it.
  bool take_news();

  /// Reads the links and writes what can be written. Returns whether anything happened.
  bool progress();
  /// Does timed work. Returns when it is next needed, unless progress or the user's calls make more.
  Time tick(Time now);
  struct Round {
    bool worked = false;
    bool full = false;  ///< Nothing more can be done without the program.
    Time next = never;
  };
  /// In place of progress() and tick(), while the program makes no calls: does for peers what needs none of
  /// its buffers, counters or handlers. See Spool.
  Round stand_in(Time now);
  /// arm() for use between rounds of stand_in().
  bool arm_links();

  /// Readies the links for a sleep. False if there is work to do instead. disarm() must follow either way.
  bool arm();
  void disarm();
  [[nodiscard]] Urgency urgency() const;
  /// Has the next progress() miss nothing that has arrived.
  void look_closely();
  void set_oversubscribed(bool oversubscribed) { core_.oversubscribed = oversubscribed; }

  void stop_handlers() {
    handlers_.stop();
    core_.closing = true;
  }
  /// Refuses further calls. The Closer does the rest.
  Closer& begin_close(bool buffers_valid);
  /// Lets go of the links. The completions remain. Gives nothing if there is no memory for the report.
  std::optional<CloseReport> finish_close() noexcept;
  /// In place of a close: ends everything at once, without a word to the peers.
  void abort(bool buffers_valid) noexcept;
  /// Whether an inject or a completed send would be lost if the process ended now.
  [[nodiscard]] bool has_unsent() const;
  [[nodiscard]] bool closed() const { return closed_; }

 private:
  // The links' side, in engine_frames.cpp.
  std::optional<Peer> on_hello(const Contact& contact) override;
  void on_frame(Peer peer, Bytes frame) override;
  void on_frames(Peer peer, std::span<const Bytes> frames) override;
  Placement place(Peer peer, Slice slice, std::size_t size) override;
  void on_placed(Peer peer, Slice slice, std::size_t size) override;
  void copy_slice(Peer peer, Slice slice, Bytes bytes) override;
  void on_rdma_read(Peer peer, std::uint64_t transfer, bool whole) override;
  void on_rdma_op(Peer peer, std::uint64_t id, RdmaOp::End end, Bytes result) override;
  void on_window(Peer peer, std::unique_ptr<Window> window) override;
  void on_found(Peer peer, const Contact& contact, const Contact& route) override;
  void on_moved(Peer peer, std::string_view name) override;
  void on_writable(Peer peer) override;
  void on_gone(Peer peer, Errc how) override;
  void on_any_frame(Channel& channel, Bytes frame);
  bool on_message(Channel& channel, Bytes frame);
  bool route(Channel& channel, std::uint8_t flags, const Arrival& arrival);
  void spool_rts(const Arrival& arrival);
  void route_spooled(Unexpected& held, std::uint8_t flags);
  template <std::size_t extent>
  std::size_t on_other_frames(Channel& channel, std::span<const Bytes, extent> frames);
  void dispatch();
  bool catch_up();
  bool advance_layer();
  bool poll_unless_full();
  Time tick_links(Time now);
  void stop_taking(bool buffers_valid, bool aborting);
  bool on_control(Channel& channel, wire::Kind kind, Bytes frame);

  void write();
  template <typename Prepare>
  Status request(Peer peer, wire::Request request, const RemoteOptions& options, Prepare prepare);
  Receive& open_receive(const ReceiveOptions& options, Segments<MutableBytes> buffer);
  Status receive_claimed(const Claim& claim, Segments<MutableBytes> buffer, const ReceiveOptions& options,
                         bool discard);
  template <typename Fill>
  Status submit_packed(Peer to, Tag tag, std::size_t size, const SendOptions& options, Fill fill);
  Status check_unpacker(const Unpacker& into);
  void post_internal(const Internal& how, Segments<MutableBytes> buffer);
  Status noting_busy(Status status);
  Status find_channel(Peer peer, Channel*& channel);
  Status find_source(Peer from, Channel*& channel);
  Status post_receive(Peer from, Tag tag, Segments<MutableBytes> buffer, std::unique_ptr<Receive::Many> many,
                      const ReceiveOptions& options);

  bool closed_ = false;
  bool stood_in_ = false;
  bool refused_busy_ = false;
  bool relief_told_ = false;
  Layer* layer_ = nullptr;
  Time layer_due_ = never;
  List<Polled> polled_work_;
  std::vector<Link*> polled_;  // The links that are not absent.
  Core core_;
  SendTable sends_{core_};
  Regions regions_;
  Batches batches_{regions_};
  ZeroCopy zero_copy_{core_.channels, regions_};
  RmaTarget target_{core_, regions_, zero_copy_};
  RendezvousSender rendezvous_sender_;
  RmaInitiator initiator_{core_, sends_, zero_copy_};
  Offload offload_{core_, sends_};
  Sender sender_{core_, sends_, rendezvous_sender_, initiator_, offload_, regions_};
  ReceiveTable receives_{core_};
  UnexpectedPool unexpected_{core_, receives_};
  RendezvousReceiver rendezvous_receiver_{core_, receives_, unexpected_, zero_copy_};
  Receiver receiver_{core_, receives_, unexpected_, rendezvous_receiver_};
  Canceller canceller_{core_, sends_, receives_, rendezvous_receiver_, receiver_};
  Windows windows_{core_};
  Calls calls_{core_, sends_, receives_, unexpected_, rendezvous_receiver_};
  Handlers handlers_;

  PeerMonitor monitor_{core_, sends_, rendezvous_receiver_, receiver_, target_};
  StallDetector stalls_{core_, sends_, receives_, unexpected_, receiver_, handlers_, regions_, monitor_};
  Overdraft overdraft_{core_, unexpected_, rendezvous_receiver_, receiver_, sends_, stalls_};
  Spool spool_{core_, *this, handlers_, target_, rendezvous_receiver_, [this](Channel& channel) {
                 overdraft_.on_closing(channel);
               }};
  Lookups lookups_{core_, sends_, receiver_, monitor_};
  Closer closer_{core_, sends_, rendezvous_receiver_, receiver_, monitor_};
};

}  // namespace sennit::detail
