#pragma once

#include <vector>

#include "link/link.hpp"
#include "link/shm/doorway.hpp"
#include "link/shm/lifeline.hpp"
#include "link/shm/ring/depot.hpp"
#include "link/shm/ring/filler.hpp"
#include "link/shm/ring/ring.hpp"

namespace sennit::detail::shm {

class Outlet;

/// What the outlets of one link share.
struct Outlets {
  std::vector<Outlet*> blocked;      ///< These two have room for every outlet.
  std::vector<Outlet*> borrowers;    ///< Those that have been given the depot.
  const RingWriter* last = nullptr;  ///< That of the latest lone message.
  Depot depot;
  std::unique_ptr<Lifeline> lifeline;  ///< From the first allocation on.
  std::size_t burst = 0;               ///< Records written since the last poll.
  std::size_t count = 0;
  std::size_t rings_made = 0;
  std::size_t files_passed = 0;
  std::size_t large_rings = 0;
  bool unsettled = false;  ///< There is a file to hand over, or a bell to ring again.
  bool congested = false;  ///< This user has too many descriptors in flight, so no outlet need try for now.

  /// Else the latest record counts as a lone message.
  [[nodiscard]] bool in_burst() const { return burst > 2; }
};

/// The ring to one peer. The sender makes it, so what is written outlives the sender.
///
/// It starts small, and for the first few peers whose traffic outgrows it, it is replaced by a large one.
/// Slices and long frames go through the depot, or through the ring itself when that has no slot.
class Outlet final : public Connection {
 public:
  static Result<std::unique_ptr<Outlet>> create(Outlets& all, Peer peer, SharedSocket socket,
                                                const Hello& hello);
  Outlet(Outlets& all, Peer peer, SharedSocket socket, const Hello& hello, Fd file, RingMemory memory);
  Outlet(const Outlet&) = delete;
  Outlet& operator=(const Outlet&) = delete;
  ~Outlet() override;

  std::byte* reserve(std::size_t size, Cargo cargo) override;
  void commit(std::size_t size, Cargo cargo) override { publish(RecordKind::frame, size, cargo); }
  bool send(Bytes header, std::span<const Bytes> body) override;
  void send_short(std::uint64_t first, std::uint64_t second, Bytes body) noexcept override;
  std::size_t send_slice(Slice slice, Bytes bytes) override;
  bool takes_at_once(std::size_t size) override;
  Pulling favours_pull(std::size_t size) override;
  bool share(const Allocation& memory) override;
  bool payload_drained() override;
  bool drained() override { return unpassed_.empty(); }

  [[nodiscard]] Peer peer() const { return peer_; }
  [[nodiscard]] const Fd& socket() const { return *socket_; }
  [[nodiscard]] const SharedSocket& shared_socket() const { return socket_; }
  /// Whether the peer's ring comes by the same socket. It is then that side which reads it.
  [[nodiscard]] bool shares_socket() const { return socket_.use_count() > 1; }
  /// Tells the peer that this socket is to be given up. drained() must hold, and move_to() must follow.
  bool announce_move() { return pass_note(*socket_, {hello_, Purpose::moved}); }
  void move_to(SharedSocket socket) { socket_ = std::move(socket); }

  /// The socket is connected. Passes the files that the peer does not have yet, as far as the kernel allows.
  void hand_over();
  /// Does again what the kernel has refused.
  void settle();
  void tell_of_close() { ring_.control().writer_closed.store(1); }
  void note_reader_gone() { reader_gone_ = true; }

  /// For a blocked outlet: whether a write that failed is worth trying again. Then it is blocked no more.
  bool unblock();
  /// For a blocked outlet: asks for the bell when there is room.
  void set_asleep(bool asleep) { ring_.control().writer_asleep.store(asleep ? 1 : 0); }

 private:
  struct Unpassed {
    Purpose purpose;
    Fd ring{};  // Given up while the kernel will pass nothing. The ring then needs a new one.
    std::shared_ptr<const Fd> region{};
  };

  /// Two rings and the depot. There is always room to queue them, since a write cannot fail for lack of it.
  static constexpr std::size_t files_for_frames = 3;
  static constexpr std::size_t short_header = 2 * sizeof(std::uint64_t);
  /// The ring is the faster for a burst of frames whose lines it claims ahead.
  static constexpr std::size_t least_parcel = RingSide::longest_prefetched;
  /// After a lone frame this long, the reader's CPU fetches the lines that follow, which the ring needs next.
  static constexpr std::size_t least_lone_parcel = 4 * cache_line;

  /// What a record must leave free: room for the `moved` record and, after payload, for some acks.
  static constexpr std::size_t headroom(Cargo cargo) {
    return cargo == Cargo::payload ? 2048 : RingSide::alignment;
  }

  template <typename Copy>
  void write_short(std::uint64_t first, std::uint64_t second, std::size_t size, Copy copy);
  bool send_bulk(Bytes header, std::span<const Bytes> body, std::size_t size);
  [[nodiscard]] bool takes_lone_parcels() const;
  void note_lone_frame(std::size_t size);
  bool send_parcel(Bytes header, std::span<const Bytes> body, std::size_t size);
  void claim_parcel(std::size_t start, std::size_t size) const;
  bool send_padded(Bytes header, std::span<const Bytes> body, std::size_t size);
  void send_longer(std::uint64_t first, std::uint64_t second, Bytes body) noexcept;
  void publish(RecordKind kind, std::size_t size, Cargo cargo);
  void announce(RecordKind kind, std::size_t size) {
    ++all_.burst;
    // Not for a lone message: the reader would miss its cache when it looks for the next.
    if (all_.in_burst()) {
      ring_.claim_ahead(all_.burst, kind, size);
    } else {
      all_.last = &ring_;
    }
    bell_.wake_if(ring_.control().reader_asleep, *socket_);
  }
  void expect_another(std::size_t size) {
    if (all_.in_burst()) return ring_.claim_rest_ahead(size);
    if (size >= least_lone_parcel && size < least_parcel) note_lone_frame(size);
    ring_.claim_for(size);
    // The reader would have the polled line back before a long record is whole.
    if (size > 8 * cache_line) all_.last = nullptr;
  }
  std::byte* reserve_slowly(std::size_t size, Cargo cargo);
  void await_room(std::size_t room);
  void block();
  [[nodiscard]] std::size_t ring_slice() const;
  bool replace_unread_ring(Unpassed& waiting, std::size_t capacity);
  bool grow();
  void pass(Unpassed file);
  [[nodiscard]] const Fd& file_of(const Unpassed& file) const;
  std::size_t slice_size(Slice slice, std::size_t left);
  bool has_earned_depot();
  bool join_depot();
  [[nodiscard]] bool has_slot(std::size_t spare) const;
  bool find_slot(std::size_t spare);
  void reclaim_slots();
  std::size_t send_through_ring(Slice slice, Bytes bytes);

  RingWriter ring_;
  std::uint64_t payload_end_ = 0;
  std::uint64_t payloads_ = 0;
  SharedSocket socket_;
  Outlets& all_;
  Bell bell_{all_.unsettled};
  Peer peer_;
  Hello hello_;
  std::vector<Unpassed> unpassed_;
  std::unique_ptr<Depot::Loans> loans_;
  std::size_t packed_ = 0;  // How much of the latest loan's slot is in use.
  Filler filler_;
  std::uint64_t bulk_to_peer_ = 0;  // Bytes.
  std::uint64_t offered_by_peer_ = 0;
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
