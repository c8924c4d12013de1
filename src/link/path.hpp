#pragma once

// What the NIC link asks of rc, ud and ofi: for each peer, a reliable and ordered stream of bytes. The link's
// lock is held for every call, which may come from its service thread.

#include <vector>

#include "link/link.hpp"

namespace sennit::detail::nic {

/// A stream is written and cut in multiples of this, so that no record's head is ever split.
inline constexpr std::size_t grain = 32;

/// A hardware address, and whatever else one end of a path must know of the other.
using PathAddress = std::vector<std::byte>;

/// The way to one peer through one transport.
class Path {
 public:
  class Owner {
   public:
    /// The next bytes from the peer, valid during the call. It calls nothing that writes to the path.
    virtual void on_bytes(Bytes bytes) = 0;
    /// Whether the peer is to be given no more room for now.
    [[nodiscard]] virtual bool full() const = 0;
    /// Asks for a call of advance().
    virtual void schedule() = 0;
    /// Sends a few bytes through the lifeline, to the other end's on_control().
    virtual void send_control(Bytes note) = 0;
    /// Asks for a call of report().
    virtual void raise() = 0;

   protected:
    ~Owner() = default;
  };

  explicit Path(Owner& owner) : owner_(owner) {}
  Path(const Path&) = delete;
  Path& operator=(const Path&) = delete;
  virtual ~Path() = default;

  [[nodiscard]] virtual PathAddress local_address() const = 0;
  /// Comes before the rest.
  virtual Status connect(Bytes local_address) = 0;

  /// About how many bytes write() would take now.
  [[nodiscard]] virtual std::size_t room() const = 0;
  /// Sends as much of the front of the pieces as it can, and returns how much. advance() is asked for when it
  /// is worth another try.
  virtual std::size_t write(std::span<const Bytes> pieces) = 0;
  /// Makes sure that confirmed() will come to cover all that has been written.
  virtual void seek_confirmation() {}
  /// Sends the acks, credit and repeats that are due. Returns when it is next needed.
  virtual Time advance() = 0;
  virtual void on_control(Bytes /*note*/) {}
  /// Whether something has been sent that the peer's host has yet to acknowledge.
  [[nodiscard]] virtual bool waiting() const = 0;

  // As in Connection, but they may throw std::bad_alloc.
  virtual std::unique_ptr<PinnedBuffer> pin(Bytes /*bytes*/) { return nullptr; }
  virtual std::unique_ptr<RdmaRead> start_read(const RemoteBuffer& /*from*/, MutableBytes /*into*/,
                                               std::uint64_t /*transfer*/) {
    return nullptr;
  }
  virtual bool open(MutableBytes /*memory*/, const Terms& /*terms*/,
                    std::unique_ptr<MemoryRegion>& /*memory_region*/) {
    return false;
  }
  virtual bool run(const RdmaOp& /*op*/) { return false; }
  /// Tells the engine, on its own thread, which of those have ended.
  virtual void report(Sink& /*sink*/, Peer /*peer*/) {}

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

 private:
  std::uint64_t progress_ = 0;
  Status health_;
};

/// A device's queues, which all of its paths share.
class Transport {
 public:
  virtual ~Transport() = default;

  /// "rxe0:1, RoCE v2 192.0.2.1, MTU 4096".
  [[nodiscard]] virtual std::string describe() const = 0;
  virtual Result<std::unique_ptr<Path>> open_path(Path::Owner& owner) = 0;
  /// Whether open_path() is sure to refuse, for want of room.
  [[nodiscard]] virtual bool at_capacity() const { return false; }

  /// Hands the paths a bounded amount of what has happened. Returns whether anything had.
  virtual bool poll() = 0;
  virtual Time tick(Time /*now*/) { return never; }
  /// Makes sure that news makes descriptor() readable. Returns how long a sleep may last even so.
  virtual Duration arm() = 0;
  /// Negative if there is none.
  [[nodiscard]] virtual int descriptor() const { return -1; }
};

/// Takes bytes off the front of a gather list.
class Gatherer {
 public:
  explicit Gatherer(std::span<const Bytes> pieces) : pieces_(pieces), left_(total_size(pieces)) {}

  [[nodiscard]] std::size_t left() const { return left_; }
  /// Returns how many bytes it has put there.
  std::size_t fill(MutableBytes room) {
    const std::size_t size = std::min(room.size(), left_);
    for (std::size_t filled = 0; filled < size;) {
      const Bytes rest = pieces_.front().subspan(offset_);
      const std::size_t part = std::min(rest.size(), size - filled);
      copy_bytes(room.data() + filled, rest.data(), part);
      filled += part;
      offset_ = part < rest.size() ? offset_ + part : 0;
      if (part == rest.size()) pieces_ = pieces_.subspan(1);
    }
    left_ -= size;
    return size;
  }

 private:
  std::span<const Bytes> pieces_;
  std::size_t offset_ = 0;
  std::size_t left_;
};

}  // namespace sennit::detail::nic
