#pragma once

// What the stream layer asks of tcp, rc, ud and ofi: for each peer, a reliable and ordered stream of bytes.
// The link's lock is held for every call, which may come from its service thread.

#include <vector>

#include "link/chunk.hpp"
#include "link/duplex.hpp"
#include "link/gatherer.hpp"
#include "link/link.hpp"

namespace sennit::detail {

/// A stream is written and cut in multiples of this, so that no record's head is ever split.
inline constexpr std::size_t grain = 32;

/// A hardware address, and whatever else one end of a path must know of the other.
using PathAddress = std::vector<std::byte>;

/// What a dialler tells the other side's transport of the port from which it proposes a path.
using PortName = std::array<std::byte, 64>;

/// The most pieces in one write: those of a user's message, and a few around them.
inline constexpr std::size_t max_write_pieces = max_segments + 4;

class Path {
 public:
  /// How the stream's Writer should cut and batch for this path. The defaults suit a NIC.
  struct Traits {
    std::size_t eager_limit = 8 << 10;
    std::size_t least_slice = 0;  ///< A slice of this size is written without asking room().
    std::size_t most_slice = 256 << 10;
    std::size_t most_pushed = 128 << 10;  ///< The longest message whose slices follow its RTS unasked.
    std::size_t most_batch = 8 << 10;
    bool aligns_bodies = false;  ///< See framing.hpp.
  };
  class Owner {
   public:
    /// The next bytes from the peer, valid during the call. It calls nothing that writes to the path.
    virtual void on_bytes(Bytes bytes) = 0;
    /// Whether the peer is to be given no more room for now.
    [[nodiscard]] virtual bool full() const = 0;
    /// Asks for a call of advance().
    virtual void schedule() = 0;
    /// Sends a few bytes through the stream's control channel, to the other end's on_control().
    virtual void send_control(Bytes message) = 0;
    /// Asks for a call of report().
    virtual void request_report() = 0;

   protected:
    ~Owner() = default;
  };

  explicit Path(Owner& owner) : owner_(owner) {}
  Path(Owner& owner, const Traits& traits) : owner_(owner), traits_(traits) {}
  Path(const Path&) = delete;
  Path& operator=(const Path&) = delete;
  virtual ~Path() = default;

  /// The wire-up gives each end the other's address before anything is written.
  [[nodiscard]] virtual PathAddress local_address() const { return {}; }
  virtual Status connect(Bytes /*address*/) { return {}; }
  /// About how many bytes write() would take now.
  [[nodiscard]] virtual std::size_t room() const = 0;
  /// Sends as much of the front of the pieces as it can, and returns how much. advance() is asked for when it
  /// is worth another try.
  virtual std::size_t write(std::span<const Bytes> pieces) = 0;
  /// The same for a path that keeps what it has sent. It may take `first`, in which the first piece lies, and
  /// leave another chunk in its place. With `lent`, it may keep pointers to the other pieces.
  virtual std::size_t write_and_keep(std::span<const Bytes> pieces, Chunk& /*first*/, bool /*lent*/) {
    return write(pieces);
  }
  /// Whether it has taken bytes that it has had no room to send.
  [[nodiscard]] virtual bool clogged() const { return false; }
  /// Makes sure that confirmed() will come to cover all that has been written.
  virtual void seek_confirmation() {}
  /// Sends the acks, credit and repeats that are due. Returns when it is next needed.
  virtual Time advance() = 0;
  virtual void on_control(Bytes /*message*/) {}
  /// Whether something has been sent that the peer's host has yet to acknowledge.
  [[nodiscard]] virtual bool waiting() const = 0;

  // Moving the stream to another path.
  /// Starts to take nothing more from the peer. advance() goes on being called.
  virtual void stop() {}
  /// Whether all that it has acknowledged has gone to on_bytes(), and its RDMA operations have ended.
  [[nodiscard]] virtual bool stopped() const { return true; }
  /// Once both ends have stopped: the bytes from confirmed() on. Only report() may follow. Throws
  /// std::bad_alloc.
  virtual std::vector<std::byte> take_unconfirmed() { return {}; }

  // As in Connection, but they may throw std::bad_alloc.
  virtual std::unique_ptr<PinnedBuffer> pin(Bytes /*bytes*/, RegisteredMemory& /*memory*/) { return nullptr; }
  virtual std::unique_ptr<RdmaRead> start_read(const RemoteBuffer& /*from*/, const ReadTarget& /*into*/,
                                               std::uint64_t /*transfer*/) {
    return nullptr;
  }
  virtual bool register_region(MutableBytes /*memory*/, const Terms& /*terms*/,
                               std::unique_ptr<MemoryRegion>& /*region*/) {
    return false;
  }
  virtual bool post_rdma(const RdmaOp& /*op*/) { return false; }
  /// Reports finished reads and operations, on the engine's thread.
  virtual void report(Sink& /*sink*/, Peer /*peer*/) {}

  [[nodiscard]] const Traits& traits() const { return traits_; }
  /// How many of the bytes written are known to have reached the peer's host.
  [[nodiscard]] std::uint64_t confirmed() const { return confirmed_; }
  /// Changes whenever anything is newly acknowledged.
  [[nodiscard]] std::uint64_t progress() const { return progress_; }
  /// A success, or why it will carry nothing more.
  [[nodiscard]] const Status& health() const { return health_; }

  void note_progress() { ++progress_; }
  void fail(Errc how, std::string why) {
    if (health_) health_ = Status(how, std::move(why));
    owner_.schedule();
  }

 protected:
  Owner& owner_;
  std::uint64_t confirmed_ = 0;
  Status health_;

 private:
  Traits traits_;
  std::uint64_t progress_ = 0;
};

/// The queues of one link, which all of its paths share.
class Transport {
 public:
  virtual ~Transport() = default;

  /// "rxe0:1, RoCE v2 192.0.2.1, MTU 4096".
  [[nodiscard]] virtual std::string describe() const = 0;
  /// How many pairs of ports it would try for one peer.
  [[nodiscard]] virtual std::size_t attempts() const { return 1; }
  /// The dialler's end of a path, and the other side's. `not_found` if there is no further port to try.
  virtual Result<std::unique_ptr<Path>> propose_path(Path::Owner& owner, std::size_t attempt,
                                                     PortName& own) = 0;
  virtual Result<std::unique_ptr<Path>> accept_path(Path::Owner& owner, const PortName& theirs) = 0;
  /// Whether those are sure to refuse, for want of room.
  [[nodiscard]] virtual bool at_capacity() const { return false; }

  /// Hands the paths a bounded amount of what has happened. Returns whether anything had.
  virtual bool poll() = 0;
  virtual Time tick(Time /*now*/) { return never; }
  /// Makes sure that news makes descriptor() readable. Returns how long a sleep may last even so.
  virtual Duration arm() = 0;
  /// Negative if there is none.
  [[nodiscard]] virtual int descriptor() const { return -1; }
};

}  // namespace sennit::detail
