// A local peer that writes anything into its ring. The reader must stay within the ring and the bounce pool.

#include <sys/socket.h>

#include <algorithm>
#include <vector>

#include "fuzz/fuzz.hpp"
#include "link/shm/ring/bounce_pool.hpp"
#include "link/shm/ring/inbound.hpp"

namespace sennit::detail {
namespace {

constexpr std::byte pool_mark{0xd5};

Fd marked_pool() {
  Fd file = create_shared_file("bounce", shm::BouncePool::size).value();
  std::fill_n(Mapping::of(file, shm::BouncePool::size).value().data(), shm::BouncePool::size, pool_mark);
  return file;
}

struct Inspector final : Sink {
  std::optional<Peer> on_hello(const Contact& /*contact*/) override { return Peer{}; }
  void on_frame(Peer /*peer*/, Bytes frame) override {
    const bool in_ring =
        frame.data() >= ring.data() && frame.data() + frame.size() <= ring.data() + ring.size();
    require(in_ring || frame.empty() || (frame.front() == pool_mark && frame.back() == pool_mark));
  }
  Placement place(Peer /*peer*/, Slice /*slice*/, std::size_t size) override {
    require(size <= room.size());
    return {room.data(), size};
  }
  void on_placed(Peer /*peer*/, Slice /*slice*/, std::size_t /*size*/) override {}
  void on_window(Peer /*peer*/, std::unique_ptr<Window> /*window*/) override {}
  void on_found(Peer /*peer*/, const Contact& /*contact*/, const Contact& /*route*/) override {}
  void on_writable(Peer /*peer*/) override {}
  void on_gone(Peer /*peer*/, Errc /*how*/) override {}

  Bytes ring;
  std::vector<std::byte> room = std::vector<std::byte>(shm::BouncePool::slot_size);
};

}  // namespace

void fuzz(Bytes input) {
  using namespace shm;
  static const Fd bounce_pool = marked_pool();
  const Fd file = RingMemory::create(page_size()).value();
  const RingMemory mine = RingMemory::map(file).value();
  std::uint64_t position = 0;
  take(input, position);
  mine.control().start = position;

  std::array<int, 2> ends{};
  require(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, ends.data()) == 0);
  const Fd socket(ends[0]);
  require(pass_file(socket, {.purpose = Purpose::bounce_pool}, bounce_pool) == 0);
  RingMemory theirs = RingMemory::map(file).value();
  Inspector sink;
  sink.ring = {theirs.records(), 2 * theirs.capacity()};
  bool unsettled = false;
  Inbound inbound(Peer{}, std::make_shared<Fd>(ends[1]), std::move(theirs), unsettled);

  // Each record has the serial number that is due, and the rest of its stamp and its body from the input.
  for (std::uint32_t word = 0; take(input, word);) {
    const Bytes body = take_piece(input);
    const std::uint64_t serial = inbound.position() / RingSide::alignment | 0x80000000;
    copy_bytes(store(mine.records() + inbound.position() % mine.capacity(), serial << 32 | word), body.data(),
               body.size());
    if (inbound.ready()) inbound.read(sink);
  }
}

}  // namespace sennit::detail
