// An outbound ring's frames and slices, through a bounce pool that it shares with other peers' outbound
// rings.

#include <sys/socket.h>

#include <deque>
#include <random>

#include "link/shm/ring/inbound.hpp"
#include "link/shm/ring/outbound.hpp"
#include "support/data.hpp"

namespace sennit::detail::shm {
namespace {

using test::Buffer;
using test::pattern;
using test::same;

/// Both ends of the way to one peer. It checks what arrives against what was written.
class Pipe final : Sink {
 public:
  explicit Pipe(OutboundSet& all) {
    std::array<int, 2> ends{};
    EXPECT_EQ(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, ends.data()), 0);
    Fd socket(ends[1]);
    outbound_ = Outbound::create(all, Peer{}, std::make_shared<Fd>(ends[0]), Hello{}).value();
    outbound_->hand_over();
    RingMemory ring = RingMemory::map(peek_message(socket).file).value();
    consume_message(socket);
    inbound_.emplace(Peer{}, std::make_shared<Fd>(std::move(socket)), std::move(ring), all.unsettled);
  }

  void pass_bounce_threshold() {
    for (int tries = 0; tries < 1000 && !outbound_->takes_at_once(128 << 10);) ++tries;
  }

  bool send(Bytes frame) {
    const std::array body{frame.subspan(16, frame.size() / 3), frame.subspan(16 + frame.size() / 3)};
    if (!outbound_->send(frame.first(16), body)) return false;
    due_.push_back(frame);
    return true;
  }
  /// By the short way where there is one, as the engine does.
  bool inject(Bytes frame) {
    if (!outbound_->has_short_room(frame.size() - 16)) return send(frame);
    outbound_->send_short(load<std::uint64_t>(frame.data()), load<std::uint64_t>(&frame[8]),
                          frame.subspan(16));
    due_.push_back(frame);
    return true;
  }
  bool send_slice(Bytes bytes) {
    const std::size_t sent = outbound_->send_slice({}, bytes);
    if (sent > 0) due_.push_back(bytes.first(sent));
    return sent > 0;
  }
  void read() {
    while (inbound_->ready()) inbound_->read(*this);
    EXPECT_TRUE(due_.empty());
  }
  Outbound& outbound() { return *outbound_; }
  void close_outbound() { outbound_.reset(); }
  [[nodiscard]] std::uint64_t ring_position() const { return inbound_->position(); }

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

  std::unique_ptr<Outbound> outbound_;
  std::optional<Inbound> inbound_;
  std::deque<Bytes> due_;
  Buffer room_ = Buffer(BouncePool::slot_size);
};

TEST(BouncePool, LongFramesPassBesideTheRingAndOutliveTheirSender) {
  const Buffer source = pattern(40'000);
  auto all = std::make_unique<OutboundSet>();
  Pipe pipe(*all);
  pipe.pass_bounce_threshold();
  const std::uint64_t start = pipe.ring_position();
  for (const std::size_t size : {std::size_t{1100}, std::size_t{8209}, std::size_t{8210}, most_bulk + 16})
    ASSERT_TRUE(pipe.send(Bytes(source).subspan(size % 64, size)));
  pipe.close_outbound();
  all.reset();
  pipe.read();
  EXPECT_EQ(pipe.ring_position() - start, 4 * RingSide::alignment);
}

TEST(BouncePool, MiddlingFramesTakeItWhenAloneAndTheRingInBursts) {
  const Buffer message = pattern(512);
  OutboundSet all;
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
  EXPECT_FALSE(pipe.outbound().has_short_room(message.size()));
  EXPECT_GT(ring_taken(10), message.size());
  EXPECT_TRUE(pipe.outbound().has_short_room(message.size()));
  EXPECT_GT(ring_taken(0), message.size());  // It ends the burst.
  EXPECT_EQ(ring_taken(0), RingSide::alignment);

  std::deque<Pipe> others;
  while (all.pool_users.size() < 16) others.emplace_back(all).pass_bounce_threshold();
  EXPECT_EQ(ring_taken(0), RingSide::alignment);
  Pipe late(all);
  for (std::size_t sent = 0; sent <= 13 << 20; sent += message.size(), late.read()) {
    all.burst = 0;
    ASSERT_TRUE(late.inject(message));
  }
  EXPECT_EQ(all.pool_users.size(), 16U);
  late.pass_bounce_threshold();
  EXPECT_GT(ring_taken(0), message.size());
}

TEST(BouncePool, NothingIsOverwrittenBeforeItIsRead) {
  const Buffer source = pattern(100'000);
  OutboundSet all;
  std::array pipes{Pipe(all), Pipe(all), Pipe(all)};
  for (Pipe& pipe : pipes) pipe.pass_bounce_threshold();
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

TEST(BouncePool, SlotsThatOtherPeersHaveReadAreFoundForAPush) {
  const Buffer message = pattern(most_bulk);
  OutboundSet all;
  std::array pipes{Pipe(all), Pipe(all), Pipe(all)};
  for (Pipe& pipe : pipes) pipe.pass_bounce_threshold();
  for (std::size_t sent = 0; sent < 40; ++sent) ASSERT_TRUE(pipes[sent % 2].send(message));
  EXPECT_FALSE(pipes[2].outbound().takes_at_once(128 << 10));
  pipes[0].read();
  EXPECT_TRUE(pipes[2].outbound().takes_at_once(128 << 10));
}

TEST(BouncePool, FramesLeaveSlotsForSlices) {
  const Buffer message = pattern(most_bulk);
  OutboundSet all;
  Pipe pipe(all);
  pipe.pass_bounce_threshold();
  for (std::size_t sent = 0; sent < BouncePool::slots_per_peer; ++sent) (void)pipe.send(message);
  EXPECT_TRUE(pipe.send_slice(message));
  pipe.read();
}

TEST(BouncePool, AWriterThatSleepsForASlotIsWokenThoughItsRingWasReplaced) {
  const Buffer message = pattern(most_bulk);
  OutboundSet all;
  Pipe pipe(all);
  while (pipe.send_slice(message)) continue;
  while (all.large_rings == 0) ASSERT_TRUE(pipe.send(Bytes(message).first(1000)));
  pipe.outbound().set_asleep(true);
  pipe.read();
  std::byte doorbell{};
  EXPECT_EQ(recv(pipe.outbound().socket().get(), &doorbell, 1, 0), 1);
  EXPECT_TRUE(pipe.outbound().unblock());
}

TEST(BouncePool, AFrameIsRefusedOnceIfThePoolCannotBePassed) {
  const Buffer message = pattern(4096);
  OutboundSet all;
  Pipe pipe(all);
  for (int tries = 0; tries < 96; ++tries) ASSERT_FALSE(pipe.outbound().takes_at_once(128 << 10));  // 12 MiB.
  ASSERT_EQ(shutdown(pipe.outbound().socket().get(), SHUT_WR), 0);
  ASSERT_TRUE(pipe.send(message));
  ASSERT_TRUE(pipe.outbound().traits().arrives_on_commit);
  // The caller has decided from the traits that the frame needs no ack, and must decide again.
  EXPECT_FALSE(pipe.send(message));
  EXPECT_FALSE(pipe.outbound().traits().arrives_on_commit);
  EXPECT_TRUE(pipe.outbound().unblock());
  EXPECT_TRUE(pipe.send(message));
  pipe.read();
}

}  // namespace
}  // namespace sennit::detail::shm
