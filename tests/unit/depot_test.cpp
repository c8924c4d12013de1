// An outlet's frames and slices, through a depot that it shares with other peers' outlets.

#include <sys/socket.h>

#include <deque>
#include <random>

#include "link/shm/ring/inlet.hpp"
#include "link/shm/ring/outlet.hpp"
#include "support/data.hpp"

namespace sennit::detail::shm {
namespace {

using test::Buffer;
using test::pattern;
using test::same;

/// Both ends of the way to one peer. It checks what arrives against what was written.
class Pipe final : Sink {
 public:
  explicit Pipe(Outlets& all) {
    std::array<int, 2> ends{};
    EXPECT_EQ(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, ends.data()), 0);
    Fd socket(ends[1]);
    outlet_ = Outlet::create(all, Peer{}, std::make_shared<Fd>(ends[0]), Hello{}).value();
    outlet_->hand_over();
    RingMemory ring = RingMemory::map(peek_knock(socket).file).value();
    take_knock(socket);
    inlet_.emplace(Peer{}, std::make_shared<Fd>(std::move(socket)), std::move(ring), all.unsettled);
  }

  void earn_depot() {
    for (int offers = 0; offers < 1000 && !outlet_->takes_at_once(128 << 10);) ++offers;
  }

  bool send(Bytes frame) {
    const std::array body{frame.subspan(16, frame.size() / 3), frame.subspan(16 + frame.size() / 3)};
    if (!outlet_->send(frame.first(16), body)) return false;
    due_.push_back(frame);
    return true;
  }
  /// By the short way where there is one, as the engine does.
  bool inject(Bytes frame) {
    if (!outlet_->has_short_room(frame.size() - 16)) return send(frame);
    outlet_->send_short(load<std::uint64_t>(frame.data()), load<std::uint64_t>(&frame[8]), frame.subspan(16));
    due_.push_back(frame);
    return true;
  }
  bool send_slice(Bytes bytes) {
    const std::size_t sent = outlet_->send_slice({}, bytes);
    if (sent > 0) due_.push_back(bytes.first(sent));
    return sent > 0;
  }
  void read() {
    while (inlet_->ready()) inlet_->read(*this);
    EXPECT_TRUE(due_.empty());
  }
  Outlet& outlet() { return *outlet_; }
  void close_outlet() { outlet_.reset(); }
  [[nodiscard]] std::uint64_t ring_position() const { return inlet_->position(); }

 private:
  void on_frame(Peer /*peer*/, Bytes frame) override {
    ASSERT_FALSE(due_.empty());
    EXPECT_TRUE(same(frame, due_.front()));
    due_.pop_front();
  }
  Placement place(Peer /*peer*/, Slice /*slice*/, std::size_t size) override { return {room_.data(), size}; }
  void on_placed(Peer peer, Slice /*slice*/, std::size_t size) override {
    on_frame(peer, Bytes(room_).first(size));
  }
  std::optional<Peer> on_hello(const Contact& /*contact*/) override { return {}; }
  void on_window(Peer /*peer*/, std::unique_ptr<Window> /*window*/) override {}
  void on_found(Peer /*peer*/, const Contact& /*contact*/, const Contact& /*route*/) override {}
  void on_writable(Peer /*peer*/) override {}
  void on_gone(Peer /*peer*/, Errc /*how*/) override { ADD_FAILURE() << "a record was refused"; }

  std::unique_ptr<Outlet> outlet_;
  std::optional<Inlet> inlet_;
  std::deque<Bytes> due_;
  Buffer room_ = Buffer(Depot::slot_size);
};

TEST(Depot, LongFramesPassBesideTheRingAndOutliveTheirSender) {
  const Buffer source = pattern(40'000);
  auto all = std::make_unique<Outlets>();
  Pipe pipe(*all);
  pipe.earn_depot();
  const std::uint64_t start = pipe.ring_position();
  for (const std::size_t size : {std::size_t{1100}, std::size_t{8209}, std::size_t{8210}, most_bulk + 16})
    ASSERT_TRUE(pipe.send(Bytes(source).subspan(size % 64, size)));
  pipe.close_outlet();
  all.reset();
  pipe.read();
  EXPECT_EQ(pipe.ring_position() - start, 4 * RingSide::alignment);
}

TEST(Depot, MiddlingFramesTakeItWhenAloneAndTheRingInBursts) {
  const Buffer message = pattern(512);
  Outlets all;
  Pipe pipe(all);
  const auto ring_taken = [&](std::size_t burst) {
    const std::uint64_t start = pipe.ring_position();
    all.burst = burst;
    EXPECT_TRUE(pipe.inject(message));
    pipe.read();
    return pipe.ring_position() - start;
  };
  for (std::size_t sent = 0; sent <= 12 << 20; sent += message.size())
    ASSERT_GT(ring_taken(0), message.size());
  EXPECT_EQ(ring_taken(0), RingSide::alignment);
  EXPECT_FALSE(pipe.outlet().has_short_room(message.size()));
  EXPECT_GT(ring_taken(10), message.size());
  EXPECT_TRUE(pipe.outlet().has_short_room(message.size()));
  EXPECT_GT(ring_taken(0), message.size());  // It ends the burst.
  EXPECT_EQ(ring_taken(0), RingSide::alignment);

  std::deque<Pipe> others;
  while (all.borrowers.size() < 16) others.emplace_back(all).earn_depot();
  EXPECT_EQ(ring_taken(0), RingSide::alignment);
  Pipe late(all);
  for (std::size_t sent = 0; sent <= 13 << 20; sent += message.size(), late.read()) {
    all.burst = 0;
    ASSERT_TRUE(late.inject(message));
  }
  EXPECT_EQ(all.borrowers.size(), 16U);
  late.earn_depot();
  EXPECT_GT(ring_taken(0), message.size());
}

TEST(Depot, NothingIsOverwrittenBeforeItIsRead) {
  const Buffer source = pattern(100'000);
  Outlets all;
  std::array pipes{Pipe(all), Pipe(all), Pipe(all)};
  for (Pipe& pipe : pipes) pipe.earn_depot();
  std::mt19937 random(1);
  for (std::size_t step = 0; step < 6000 && !HasFailure(); ++step) {
    const std::size_t peer = random() % pipes.size();
    const std::size_t offset = random() % 50'000;
    const std::size_t size = 100 + random() % (step % 2 == 0 ? most_bulk - 100 : 6000);
    const Bytes bytes = Bytes(source).subspan(offset, size);
    (void)(random() % 5 == 0 ? pipes[peer].send_slice(bytes) : pipes[peer].send(bytes));
    if (random() % 3 == 0) all.burst = 0;
    // The first keeps up, and the last stays away until it has no room left.
    if (random() % (2 + 100 * peer * peer) == 0) pipes[peer].read();
  }
  for (Pipe& pipe : pipes) pipe.read();
}

TEST(Depot, SlotsThatOtherPeersHaveReadAreFoundForAPush) {
  const Buffer message = pattern(most_bulk);
  Outlets all;
  std::array pipes{Pipe(all), Pipe(all), Pipe(all)};
  for (Pipe& pipe : pipes) pipe.earn_depot();
  for (std::size_t sent = 0; sent < 40; ++sent) ASSERT_TRUE(pipes[sent % 2].send(message));
  EXPECT_FALSE(pipes[2].outlet().takes_at_once(128 << 10));
  pipes[0].read();
  EXPECT_TRUE(pipes[2].outlet().takes_at_once(128 << 10));
}

TEST(Depot, FramesLeaveSlotsForSlices) {
  const Buffer message = pattern(most_bulk);
  Outlets all;
  Pipe pipe(all);
  pipe.earn_depot();
  for (std::size_t sent = 0; sent < Depot::slots_per_peer; ++sent) (void)pipe.send(message);
  EXPECT_TRUE(pipe.send_slice(message));
  pipe.read();
}

TEST(Depot, AWriterThatSleepsForASlotIsWokenThoughItsRingWasReplaced) {
  const Buffer message = pattern(most_bulk);
  Outlets all;
  Pipe pipe(all);
  while (pipe.send_slice(message)) continue;
  while (all.large_rings == 0) ASSERT_TRUE(pipe.send(Bytes(message).first(1000)));
  pipe.outlet().set_asleep(true);
  pipe.read();
  std::byte bell{};
  EXPECT_EQ(recv(pipe.outlet().socket().get(), &bell, 1, 0), 1);
  EXPECT_TRUE(pipe.outlet().unblock());
}

TEST(Depot, AFrameIsRefusedOnceIfTheDepotCannotBePassed) {
  const Buffer message = pattern(4096);
  Outlets all;
  Pipe pipe(all);
  for (int offers = 0; offers < 96; ++offers)
    ASSERT_FALSE(pipe.outlet().takes_at_once(128 << 10));  // 12 MiB.
  ASSERT_EQ(shutdown(pipe.outlet().socket().get(), SHUT_WR), 0);
  ASSERT_TRUE(pipe.send(message));
  ASSERT_TRUE(pipe.outlet().traits().arrives_on_commit);
  // The caller has decided from the traits that the frame needs no ack, and must decide again.
  EXPECT_FALSE(pipe.send(message));
  EXPECT_FALSE(pipe.outlet().traits().arrives_on_commit);
  EXPECT_TRUE(pipe.outlet().unblock());
  EXPECT_TRUE(pipe.send(message));
  pipe.read();
}

}  // namespace
}  // namespace sennit::detail::shm
