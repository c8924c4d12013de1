#pragma once

// What the engine asks of a transport: for each peer, a reliable and ordered pipe of frames.

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/address/contact.hpp"
#include "base/bytes.hpp"
#include "base/clock.hpp"
#include "link/rdma_op.hpp"
#include "sennit/snapshot.hpp"

namespace sennit::detail {

/// Every connection can reserve a frame of this size: an inject, its headers and the link's padding.
inline constexpr std::size_t max_reserved_frame = max_inject_size + 192;

enum class FrameClass : std::uint8_t {
  payload,  ///< The user's: close must see it arrive.
  control,  ///< The protocol's, and the peer is waiting for it.
  receipt,  ///< The protocol's, and it may wait briefly to be batched.
};

/// Says where a piece of a large message belongs.
struct Slice {
  std::uint64_t transfer = 0;
  std::uint64_t offset = 0;
};

/// A read of a peer's PinnedBuffer. Destroying it stops its writes and its completion.
struct RdmaRead {
  virtual ~RdmaRead() = default;
};

/// Whether to pull a peer's message. `if_sending_too`: only while payload waits to go to that peer.
enum class Pulling : std::uint8_t { no, if_sending_too, yes };

/// The sending half of the pipe to one peer. A write either takes all of its bytes, and keeps no pointer
/// to them unless they are lent, or finds no room; then Sink::on_writable() follows when there is some. The
/// traits may change whenever a write finds no room.
class Connection {
 public:
  struct Traits {
    std::size_t eager_limit = 0;     ///< The longest message for one frame: max_inject_size to 64 KiB.
    bool arrives_on_commit = false;  ///< A committed frame needs nothing more from this process.
    bool pullable = false;           ///< The peer may be able to read this process's memory.
    bool prefers_pull = false;       ///< And that is faster than slices.
    bool packs = false;
    bool borrows = false;
  };

  virtual ~Connection() = default;

  /// Room for one frame, or null. commit() must follow, with the same arguments. Payload leaves some room for
  /// the other classes, so that an ack need not wait for the user's next call.
  virtual std::byte* reserve(std::size_t size, FrameClass frame_class) = 0;
  virtual void commit(std::size_t size, FrameClass frame_class) = 0;
  /// Writes one payload frame whose body has up to `eager_limit` bytes.
  virtual bool send(Bytes header, std::span<const Bytes> body) {
    const std::size_t size = header.size() + total_size(body);
    std::byte* frame = reserve(size, FrameClass::payload);
    if (frame == nullptr) return false;
    gather(frame + header.size(), body);
    copy_bytes(frame, header.data(), header.size());
    commit(size, FrameClass::payload);
    return true;
  }
  /// An optional fast path for send(): a header of two words, and a body that has_short_room(). It cannot
  /// fail, so callers need keep nothing for a retry.
  virtual void send_short(std::uint64_t /*first*/, std::uint64_t /*second*/, Bytes /*body*/) noexcept {}
  [[nodiscard]] bool has_short_room(std::size_t size) const { return size < short_room_; }

  /// Writes the front of `bytes` as a slice, which the peer's link hands to Sink::place(). Returns how many
  /// bytes that was: few enough that other frames are not held up for long, and 0 if there is no room.
  virtual std::size_t send_slice(Slice slice, Bytes bytes) = 0;
  /// The same for `bytes.size` bytes that are packed straight into the link's memory. Only with `packs`.
  virtual std::size_t pack_slice(Slice /*slice*/, const Packer& /*bytes*/) { return 0; }

  /// Like send_slice(), and only with `borrows`. To spare a copy, the link keeps a pointer to the bytes until
  /// the peer has acknowledged them, since a broken connection would have it send them again.
  virtual std::size_t lend_slice(Slice slice, Bytes bytes) { return send_slice(slice, bytes); }
  /// Stands for all that has been lent so far. 0 if nothing has.
  [[nodiscard]] std::uint64_t loan() const { return loan_; }
  /// If not, it soon will have, whatever the peer does, and Sink::on_writable() then follows.
  virtual bool has_released(std::uint64_t /*loan*/) noexcept { return true; }
  /// Has it copy now what it still needs.
  virtual void release(std::uint64_t /*loan*/) noexcept {}
  /// Has it let go without reading the memory, which may be gone. If the connection then breaks before they
  /// are acknowledged, the stream ends.
  virtual void abandon(std::uint64_t /*loan*/) noexcept {}

  /// Whether slices of `size` bytes in all could be written now, and are worth pushing without a CTS.
  virtual bool takes_at_once(std::size_t /*size*/) { return false; }
  /// Whether to answer an RTS for `size` bytes with a pull rather than a CTS.
  virtual Pulling favours_pull(std::size_t /*size*/) { return Pulling::no; }

  /// pin() and start_read() move bytes without a copy. They give null if the link cannot, or if slices would
  /// be faster. Destroy their results before Link::disconnect(). `memory` is null unless the bytes lie in
  /// such.
  virtual std::unique_ptr<PinnedBuffer> pin(Bytes /*bytes*/, RegisteredMemory* /*memory*/) noexcept {
    return nullptr;
  }
  /// Sink::on_rdma_read() follows, with `transfer`.
  virtual std::unique_ptr<RdmaRead> start_read(const RemoteBuffer& /*from*/, const ReadTarget& /*into*/,
                                               std::uint64_t /*transfer*/) noexcept {
    return nullptr;
  }

  /// Gives the peer a Window on the memory, sooner or later. False if this link cannot, or cannot now.
  virtual bool share(const Allocation& /*memory*/) { return false; }
  /// Registers memory, unless `region` has that already. False if this link cannot, or not now. Throws
  /// std::bad_alloc.
  virtual bool register_region(MutableBytes /*memory*/, const Terms& /*terms*/,
                               std::unique_ptr<MemoryRegion>& /*region*/) {
    return false;
  }
  /// False if it cannot, or cannot now. Operations run in order, and Sink::on_rdma_op() follows for each.
  virtual bool post_rdma(const RdmaOp& /*op*/) noexcept { return false; }

  /// Whether all payload has reached the peer's host. Once the peer has gone: whether it had.
  [[nodiscard]] virtual bool payload_drained() = 0;
  /// The same for every frame.
  [[nodiscard]] virtual bool drained() = 0;

  /// Throws std::bad_alloc.
  [[nodiscard]] virtual std::vector<RailState> rails() { return {}; }

  [[nodiscard]] const Traits& traits() const { return traits_; }

 protected:
  std::size_t short_room_ = 0;  ///< At most max_inject_size.
  Traits traits_;
  std::uint64_t loan_ = 0;
};

/// Frames that a link hands to the sink together. Initializing it would slow every poll.
union FrameBatch {
  FrameBatch() {}  // NOLINT(modernize-use-equals-default)
  std::array<Bytes, 64> frames;
};

/// The engine, as links see it. on_frame(), on_frames(), on_placed(), on_rdma_read() and on_found() may call
/// Link::connect() and write to connections. The others only take note, so a link may call them under its
/// lock. None calls Link::disconnect().
class Sink {
 public:
  /// Where the next bytes of a slice go. A null `data` drops `size` bytes.
  struct Placement {
    std::byte* data;
    std::size_t size;
  };

  /// An endpoint has introduced itself. Nothing means that it is to be turned away. Throws std::bad_alloc.
  virtual std::optional<Peer> on_hello(const Contact& contact) = 0;
  /// Frames are valid during the call. They may lie in memory that the peer can still write.
  virtual void on_frame(Peer peer, Bytes frame) = 0;
  virtual void on_frames(Peer peer, std::span<const Bytes> frames) {
    for (const Bytes frame : frames) on_frame(peer, frame);
  }
  /// Room for between 1 and `size` bytes, valid until the link returns or calls on_placed().
  virtual Placement place(Peer peer, Slice slice, std::size_t size) = 0;
  virtual void on_placed(Peer peer, Slice slice, std::size_t size) = 0;
  /// Unless `whole`, the buffer's contents mean nothing.
  virtual void on_rdma_read(Peer /*peer*/, std::uint64_t /*transfer*/, bool /*whole*/) {}
  /// `result` is what a read or an atomic has found.
  virtual void on_rdma_op(Peer /*peer*/, std::uint64_t /*id*/, RdmaOp::End /*end*/, Bytes /*result*/) {}
  /// Throws std::bad_alloc.
  virtual void on_window(Peer peer, std::unique_ptr<Window> window) = 0;
  /// Link::look_up() has found `contact`, which `route` reaches from here.
  virtual void on_found(Peer peer, const Contact& contact, const Contact& route) = 0;
  /// The peer's frames now use another transport than its Route named.
  virtual void on_moved(Peer /*peer*/, std::string_view /*name*/) {}
  virtual void on_writable(Peer peer) = 0;
  /// A stream to or from the peer has ended. Others may still hold frames.
  virtual void on_gone(Peer peer, Errc how) = 0;

  /// Places a slice that the link holds in its own memory.
  virtual void copy_slice(Peer peer, Slice slice, Bytes bytes) {
    while (!bytes.empty()) {
      const Placement room = place(peer, slice, bytes.size());
      if (room.data != nullptr) {
        copy_bytes(room.data, bytes.data(), room.size);
        on_placed(peer, slice, room.size);
      }
      slice.offset += room.size;
      bytes = bytes.subspan(room.size);
    }
  }

 protected:
  ~Sink() = default;
};

/// How soon a link needs its descriptors checked while the endpoint is busy with other work.
enum class Urgency : std::uint8_t {
  rarely,  ///< They only announce connections and deaths.
  often,   ///< They may announce frames.
  always,  ///< They are announcing frames now.
};

class Link {
 public:
  struct Route {
    Connection* connection;   ///< The link's, until disconnect().
    std::string reason;       ///< Why this link suits the peer, for the log.
    std::string_view name{};  ///< The transport, if the link has several.
  };

  virtual ~Link() = default;

  void attach(Sink& sink) { sink_ = &sink; }
  [[nodiscard]] virtual std::string_view name() const = 0;
  /// See AbsentLink.
  [[nodiscard]] virtual bool absent() const { return false; }
  /// Every name that a Route may have.
  [[nodiscard]] virtual std::vector<std::string_view> names() const { return {name()}; }

  /// Never blocks, and the connection takes frames at once. A refusal says why, with `peer_unreachable` if
  /// the link does not suit this peer, `peer_died` if nothing listens, or `no_resources`.
  virtual Result<Route> connect(Peer peer, const Contact& contact) = 0;
  /// Starts to ask who listens at a port, if this link can. Sink::on_found() or on_gone() follows.
  virtual bool look_up(Peer /*peer*/, const Contact& /*port*/) { return false; }
  /// Memory that its connections can share. Null if they can share none.
  virtual Result<std::unique_ptr<Allocation>> allocate(std::size_t /*size*/, bool /*sparse*/) {
    return std::unique_ptr<Allocation>();
  }
  /// Forgets the peer, and whatever it has sent that is still unread. The fate `timed_out` says that this
  /// endpoint's close has given up waiting, which the peer should see as `peer_closed`.
  virtual void disconnect(Peer peer, Errc fate) = 0;
  /// Takes in the connections that are waiting, and their hellos.
  virtual void accept_pending() {}
  /// Whether unidentified connections are waiting for lack of resources.
  [[nodiscard]] virtual bool backlogged() const { return false; }
  /// Whether frames from the peer may still come.
  [[nodiscard]] virtual bool receiving_from(Peer peer) const = 0;
  /// Copies from `offset` in the peer's buffer. False, perhaps after writing to `into`, if it could not.
  virtual bool pull(Peer /*peer*/, const RemoteBuffer& /*from*/, std::uint64_t /*offset*/,
                    MutableBytes /*into*/) {
    return false;
  }

  /// Hands the sink a bounded amount of what has arrived. Returns whether anything happened.
  virtual bool poll() = 0;
  /// Makes the next poll() look everywhere, whatever that costs.
  virtual void look_closely() {}
  /// Sends on what has been held back, except receipts.
  virtual void flush() {}
  /// Does timed work. Returns when it is next needed.
  virtual Time tick(Time /*now*/) { return never; }
  /// Makes sure that new work will wake the endpoint's reactor. False if there is work already.
  virtual bool arm() = 0;
  virtual void disarm() {}

  /// A link that has never had a peer is spared the calls to poll().
  [[nodiscard]] bool dormant() const { return dormant_.load(std::memory_order_relaxed); }
  [[nodiscard]] Urgency urgency() const { return urgency_; }

 protected:
  Sink* sink_ = nullptr;
  std::atomic<bool> dormant_ = true;
  Urgency urgency_ = Urgency::rarely;
};

}  // namespace sennit::detail
