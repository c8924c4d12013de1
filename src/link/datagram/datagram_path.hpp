#pragma once

// A reliable stream over datagrams that may be lost, repeated or reordered. It makes no system call.

#include <deque>
#include <map>
#include <unordered_map>

#include "base/random.hpp"
#include "link/datagram/congestion.hpp"
#include "link/datagram/packets.hpp"
#include "link/path.hpp"

namespace sennit::detail {

/// Starts every datagram. One without a body is an ack alone.
struct DatagramHeader {
  static constexpr std::uint16_t wants_ack = 1;
  static constexpr std::uint16_t by_reference = 2;  ///< The body says where the datagram is to be read.

  std::uint64_t token;  ///< The receiver's random name for the path.
  std::uint64_t held;   ///< Bit N: datagram `expected + 1 + N` has come.
  std::uint32_t number;
  std::uint32_t expected;  ///< All before this one have come.
  std::uint16_t window;    ///< How many may be sent, from `expected` on.
  std::uint16_t flags;
  std::uint16_t share;    ///< How many of them may be on their way at once.
  std::uint16_t buffers;  ///< How many the sender of this has for all its peers.
};
static_assert(sizeof(DatagramHeader) == grain);

class DatagramPath;

/// What the paths through one port share.
class Demux {
 public:
  /// Unless it is `lossy`, nothing is sent twice and there is no congestion window.
  Demux(PacketPool& pool, const Clock& clock, Random& random, bool lossy)
      : pool_(pool), clock_(clock), random_(random), lossy_(lossy) {}

  /// What each path may have in flight until its peer says otherwise.
  static constexpr std::size_t least_share = 2;
  static constexpr std::size_t most_buffers = 4096;

  /// The receive buffers that its paths need, so that all their peers may send at once.
  [[nodiscard]] std::size_t buffers_wanted() const {
    return std::min(pooled_buffers + least_share * paths_.size(), most_buffers);
  }
  /// Before there is any path. Without this, a datagram may fill its packet.
  void limit_datagrams(std::size_t size) { longest_ = size; }
  /// Hands a datagram to its path. Drops one that names none.
  void dispatch(Bytes datagram);
  [[nodiscard]] DatagramPath* find(std::uint64_t token) const;
  [[nodiscard]] bool empty() const { return paths_.empty(); }

 private:
  friend DatagramPath;

  static constexpr std::size_t pooled_buffers = 256;

  /// Counts the path among those whose peers are sending. `epoch` is the path's own note of when it last was.
  void note_sender(std::uint64_t& epoch);
  [[nodiscard]] std::size_t share() const;

  PacketPool& pool_;
  const Clock& clock_;
  Random& random_;
  bool lossy_;
  std::size_t longest_ = pool_.packet_size();
  std::unordered_map<std::uint64_t, DatagramPath*> paths_;
  // An epoch is long enough for every peer that is sending to be heard.
  std::uint64_t epoch_ = 1;
  std::size_t arrivals_ = 0;
  std::size_t senders_ = 0;
  std::size_t earlier_senders_ = 0;  // In the epoch before.
};

class DatagramPath : public Path {
 public:
  /// The most datagrams on their way to one peer.
  static constexpr std::uint32_t window = 64;

  DatagramPath(Owner& owner, Demux& demux);
  ~DatagramPath() override;

  [[nodiscard]] PathAddress local_address() const final;
  Status connect(Bytes remote) final;
  [[nodiscard]] std::size_t room() const override { return free_slots() * body_size_; }
  std::size_t write(std::span<const Bytes> pieces) final;
  Time advance() override;
  [[nodiscard]] bool waiting() const final { return !sent_.empty() || shut_out(); }

  void stop() override { body_size_ = 0; }
  std::vector<std::byte> take_unconfirmed() final;

  void receive(const DatagramHeader& header, Bytes body);
  /// The peer has a long datagram to be read. The flag means nothing to a path that never sends those.
  virtual void on_reference(const DatagramHeader& header, Bytes body) { receive(header, body); }
  [[nodiscard]] std::uint64_t token() const { return token_; }

 protected:
  [[nodiscard]] bool connected() const { return body_size_ != 0; }
  /// This end's hardware address, in memory that lasts as long as the path.
  [[nodiscard]] virtual Bytes address() const = 0;
  /// Takes the other end's address(), before the first post().
  virtual Status reach(Bytes address) = 0;
  /// A packet for much more than a datagram, if post() can take one now.
  virtual Packet take_long() { return {}; }
  /// Sends a datagram, and keeps a share in the packet for as long as it needs the bytes. False only if there
  /// is no room now: after any other error, either return true, as if the datagram were lost, or call fail().
  virtual bool post(const Packet& packet) = 0;
  /// Rings the NIC's doorbell after a run of post().
  virtual void ring() {}

 private:
  // Near the wrap, so that ordinary use exercises it.
  static constexpr std::uint32_t first_number = -100U;

  struct Sent {
    enum class State : std::uint8_t { due, flying, held };

    Packet packet;
    std::uint64_t end;  ///< Its end offset in the stream.
    State state = State::due;
    int tries = 0;
    std::uint64_t turn = 0;  ///< Among all transmissions.
    Time at{};
  };

  /// The ack that reopens a window can be lost too, so a sender that it holds up keeps asking.
  [[nodiscard]] bool shut_out() const { return demux_.lossy_ && sent_.empty() && limit_ == oldest_; }
  [[nodiscard]] std::size_t most_flying() const;
  [[nodiscard]] std::size_t free_slots() const;
  void transmit(Time now);
  bool send(const Packet& packet, std::uint32_t number, std::uint16_t flags);
  void on_ack(const DatagramHeader& header);
  void note_arrival(Sent& sent, Time now);
  void on_data(std::uint32_t number, Bytes body);
  void lose(Sent& sent);
  Time find_losses(Time now);
  Time send_ack(Time now);

  Demux& demux_;
  std::uint64_t token_;
  std::uint64_t peer_token_ = 0;
  std::size_t body_size_ = 0;  // 0 unless it is connected.

  // Sending.
  std::deque<Sent> sent_;
  std::uint32_t oldest_ = first_number;  // The number of sent_.front().
  std::uint32_t limit_ = first_number + window;
  std::size_t share_ = Demux::least_share;
  std::size_t due_ = 0;
  std::size_t flying_ = 0;
  std::uint64_t written_ = 0;
  std::uint64_t turns_ = 0;
  std::uint64_t turn_arrived_ = 0;  // The latest turn known to have arrived.
  Time quiet_since_{};              // The retransmission timer's start.
  Congestion congestion_{window};
  bool holes_ = false;    // Something is flying that a later datagram has overtaken.
  bool refused_ = false;  // The pool or the port had no room.

  // Receiving.
  std::uint32_t expected_ = first_number;
  std::uint32_t allowed_ = first_number + window;
  std::uint64_t held_ = 0;
  std::map<std::uint32_t, std::vector<std::byte>> early_;
  std::uint64_t epoch_ = 0;
  int unacknowledged_ = 0;
  Time ack_due_ = never;
};

}  // namespace sennit::detail
