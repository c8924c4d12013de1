#pragma once

#include <vector>

#include "link/link.hpp"
#include "link/shm/control_socket.hpp"
#include "link/shm/liveness_word.hpp"
#include "link/shm/ring/bounce_pool.hpp"
#include "link/shm/ring/copier.hpp"
#include "link/shm/ring/ring.hpp"

namespace sennit::detail::shm {

class Outbound;

struct OutboundSet {
  std::vector<Outbound*> blocked;     ///< Both lists have capacity for every ring.
  std::vector<Outbound*> pool_users;  ///< Those that have been given the bounce pool.
  const RingWriter* last = nullptr;   ///< The ring of the latest lone message.
  BouncePool bounce_pool;
  std::unique_ptr<LivenessWord> liveness;  ///< From the first allocation on.
  std::size_t burst = 0;                   ///< Records written since the last poll.
  std::size_t count = 0;
  std::size_t rings_made = 0;
  std::size_t files_passed = 0;
  std::size_t large_rings = 0;
  bool unsettled = false;  ///< There is a file to hand over, or a doorbell to ring again.
  bool congested = false;  ///< This user has too many descriptors in flight.

  /// Outside a burst, a record is called lone.
  [[nodiscard]] bool in_burst() const { return burst > 2; }
};

/// The ring to one peer. The sender makes it, so what is written outlives the sender.
///
/// It starts small, and for the first few peers whose traffic outgrows it, it is replaced by a large one.
/// Slices and long frames go through the bounce pool, or through the ring itself when that has no slot.
class Outbound final : public Connection {
 public:
  static Result<std::unique_ptr<Outbound>> create(OutboundSet& all, Peer peer, SharedSocket socket,
                                                  const Hello& hello);
  Outbound(OutboundSet& all, Peer peer, SharedSocket socket, const Hello& hello, Fd file, RingMemory memory);
  ~Outbound() override;

  std::byte* reserve(std::size_t size, FrameClass frame_class) override;
  void commit(std::size_t size, FrameClass frame_class) override {
    publish(RecordKind::frame, size, frame_class);
  }
  bool send(Bytes header, std::span<const Bytes> body) override;
  void send_short(std::uint64_t first, std::uint64_t second, Bytes body) noexcept override;
  std::size_t send_slice(Slice slice, Bytes bytes) override;
  std::size_t pack_slice(Slice slice, const Packer& bytes) override;
  bool takes_at_once(std::size_t size) override;
  Pulling favours_pull(std::size_t size) override;
  bool share(const Allocation& memory) override;
  bool payload_drained() override;
  bool drained() override { return unpassed_.empty(); }

  [[nodiscard]] Peer peer() const { return peer_; }
  [[nodiscard]] const Fd& socket() const { return *socket_; }
  [[nodiscard]] const SharedSocket& shared_socket() const { return socket_; }
  /// Whether the peer's ring uses this socket too. The Inbound then reads it.
  [[nodiscard]] bool shares_socket() const { return socket_.use_count() > 1; }
  /// Tells the peer that this socket is to be given up. drained() must hold, and move_to() must follow.
  bool announce_move() { return send_header(*socket_, {hello_, Purpose::moved}); }
  void move_to(SharedSocket socket) { socket_ = std::move(socket); }

  /// The socket is connected. Passes the files that the peer does not have yet, as far as the kernel allows.
  void hand_over();
  /// Does again what the kernel has refused.
  void settle();
  void tell_of_close() { ring_.control().writer_closed.store(1); }
  void note_reader_gone() { reader_gone_ = true; }

  /// Ends the blocked state, and returns true, if a failed write is worth retrying.
  bool unblock();
  /// While blocked, asks for the doorbell when there is room.
  void set_asleep(bool asleep) { ring_.control().writer_asleep.store(asleep ? 1 : 0); }

 private:
  struct Unpassed {
    Purpose purpose;
    Fd ring{};  // Closed during congestion. The records then move to a new file.
    std::shared_ptr<const Fd> region{};
  };

  /// Two rings and the bounce pool. Queue space is reserved, since a write cannot fail for lack of it.
  static constexpr std::size_t files_for_frames = 3;
  static constexpr std::size_t short_header = 2 * sizeof(std::uint64_t);
  /// In a burst, the ring is faster for frames that it can prefetch whole.
  static constexpr std::size_t least_bounced = RingSide::longest_prefetched;
  /// After a lone frame this long, the reader's CPU prefetches the lines that the writer needs next.
  static constexpr std::size_t least_lone_bounced = 4 * cache_line;

  /// What a record must leave free: room for the `moved` record and, after payload, for some acks.
  static constexpr std::size_t headroom(FrameClass frame_class) {
    return frame_class == FrameClass::payload ? 2048 : RingSide::alignment;
  }

  template <typename Copy>
  void write_short(std::uint64_t first, std::uint64_t second, std::size_t size, Copy copy);
  bool send_bulk(Bytes header, std::span<const Bytes> body, std::size_t size);
  [[nodiscard]] bool bounces_lone_frames() const;
  void note_lone_frame(std::size_t size);
  bool send_bounced(Bytes header, std::span<const Bytes> body, std::size_t size);
  void prefetch_slot(std::size_t start, std::size_t size) const;
  bool send_padded(Bytes header, std::span<const Bytes> body, std::size_t size);
  void send_longer(std::uint64_t first, std::uint64_t second, Bytes body) noexcept;
  void publish(RecordKind kind, std::size_t size, FrameClass frame_class);
  void announce(RecordKind kind, std::size_t size) {
    ++all_.burst;
    // Not for a lone message: the reader would miss its cache when it looks for the next.
    if (all_.in_burst()) {
      ring_.prefetch_ahead(all_.burst, kind, size);
    } else {
      all_.last = &ring_;
    }
    doorbell_.wake_if(ring_.control().reader_asleep, *socket_);
  }
  void expect_another(std::size_t size) {
    if (all_.in_burst()) return ring_.prefetch_rest_ahead(size);
    if (size >= least_lone_bounced && size < least_bounced) note_lone_frame(size);
    ring_.prefetch_for(size);
    // The reader would have the polled line back before a long record is whole.
    if (size > 8 * cache_line) all_.last = nullptr;
  }
  std::byte* reserve_slowly(std::size_t size, FrameClass frame_class);
  void await_room(std::size_t room);
  void block();
  [[nodiscard]] std::size_t ring_slice() const;
  bool replace_unread_ring(Unpassed& waiting, std::size_t capacity);
  bool grow();
  void pass(Unpassed file);
  [[nodiscard]] const Fd& file_of(const Unpassed& file) const;
  std::size_t slice_size(Slice slice, std::size_t left);
  bool is_worth_bouncing();
  bool join_bounce_pool();
  [[nodiscard]] bool has_slot(std::size_t spare) const;
  bool find_slot(std::size_t spare);
  void reclaim_slots();
  template <typename Fill>
  std::size_t write_slice(Slice slice, std::size_t size, Fill fill);
  template <typename Fill>
  std::size_t send_through_ring(Slice slice, std::size_t size, Fill fill);

  RingWriter ring_;
  std::uint64_t payload_end_ = 0;
  std::uint64_t payloads_ = 0;
  SharedSocket socket_;
  OutboundSet& all_;
  Doorbell doorbell_{all_.unsettled};
  Peer peer_;
  Hello hello_;
  std::vector<Unpassed> unpassed_;
  std::unique_ptr<BouncePool::SlotQueue> slots_;
  std::size_t packed_ = 0;  // Bytes used in the latest slot.
  Copier copier_;
  std::uint64_t bulk_to_peer_ = 0;  // Bytes.
  std::uint64_t announced_by_peer_ = 0;
  std::uint64_t windows_ = 0;
  std::size_t room_wanted_ = 0;
  bool slot_wanted_ = false;
  bool connected_ = false;
  bool answering_ = shares_socket();  // The first ring is still to go by a socket that the peer has dialled.
  bool introduced_ = answering_;

  bool large_ = false;
  bool backlog_ = false;  // The reader had slices left when the message under way began.
  bool sliced_ = false;
  bool reader_gone_ = false;
};

}  // namespace sennit::detail::shm
