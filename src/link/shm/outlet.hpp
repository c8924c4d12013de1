#pragma once

#include <vector>

#include "link/link.hpp"
#include "link/shm/doorway.hpp"
#include "link/shm/ring.hpp"

namespace sennit::detail::shm {

/// A slice record holds this much before its bytes, which leaves them aligned.
inline constexpr std::size_t slice_header_size = RingSide::alignment - RingSide::stamp_size;

class Outlet;

/// What the outlets of one link share.
struct Outlets {
  std::vector<Outlet*> blocked;  ///< Has room for every outlet.
  std::size_t rings_made = 0;
  std::size_t large_rings = 0;
  bool unsettled = false;  ///< Some outlet has a ring to hand over.
};

/// The ring to one peer. The sender makes it, so what is written outlives the sender.
///
/// It starts small, and is replaced by a large one when traffic outgrows it. Only a few peers get that for
/// speed's sake; the others have their large messages pulled.
class Outlet final : public Connection {
 public:
  static Result<std::unique_ptr<Outlet>> create(Outlets& all, Peer peer, Fd socket, const Hello& hello);
  Outlet(Outlets& all, Peer peer, Fd socket, const Hello& hello, Fd file, RingMemory memory);
  Outlet(const Outlet&) = delete;
  Outlet& operator=(const Outlet&) = delete;
  ~Outlet() override;

  std::byte* reserve(std::size_t size, Cargo cargo) override;
  void commit(std::size_t size, Cargo cargo) override { publish(RecordKind::frame, size, cargo); }
  bool send_slice(Slice slice, Bytes bytes) override;
  bool payload_drained() override;
  bool drained() override { return unpassed_.empty(); }

  [[nodiscard]] Peer peer() const { return peer_; }
  [[nodiscard]] const Fd& socket() const { return socket_; }

  /// The socket is connected. Passes the rings that the peer does not have yet, as far as the kernel allows.
  void hand_over();
  void note_reader_gone() { reader_gone_ = true; }

  /// For a blocked outlet: whether the write that failed would now succeed. Then it is blocked no more.
  bool unblock();
  /// For a blocked outlet: asks for the bell when there is room.
  void set_asleep(bool asleep) { ring_.control().writer_asleep.store(asleep ? 1 : 0); }

 private:
  void publish(RecordKind kind, std::size_t size, Cargo cargo) {
    ring_.publish(kind, size);
    if (cargo == Cargo::payload) {
      payload_end_ = ring_.position();
      ++payloads_;
    }
    wake_if(ring_.control().reader_asleep, socket_);
  }
  std::byte* reserve_slowly(std::size_t size, Cargo cargo);
  bool grow();

  RingWriter ring_;
  std::uint64_t payload_end_ = 0;
  std::uint64_t payloads_ = 0;
  Fd socket_;
  Outlets& all_;
  Peer peer_;
  Hello hello_;
  std::vector<Fd> unpassed_;
  std::size_t wanted_ = 0;  // The room that a blocked write needs.
  bool connected_ = false;
  bool large_ = false;
  bool reader_gone_ = false;
};

}  // namespace sennit::detail::shm
