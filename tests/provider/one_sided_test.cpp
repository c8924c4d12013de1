#include <poll.h>
#include <rdma/fi_atomic.h>
#include <rdma/fi_rma.h>

#include <thread>

#include "support/fabric.hpp"
#include "support/node.hpp"

namespace sennit::test {
namespace {

class Rma : public testing::Test {
 protected:
  static constexpr std::uint64_t caps = FI_MSG | FI_RMA | FI_ATOMIC | FI_SOURCE;
  Port a{{.caps = caps}};
  Port b{{.caps = caps}};
  fi_addr_t to_b = a.insert(b);
  std::array<std::uint64_t, 4> words{1, 2, 3, 4};
  Region region{b, room_of(words), 77};
};

TEST_F(Rma, WritesReadsAndNotifiesWithTheSource) {
  b.insert(b);
  const fi_addr_t to_a = b.insert(a);
  std::uint64_t value = 9;
  ASSERT_EQ(fi_writedata(a.ep, &value, 8, nullptr, 5, to_b, 8, 77, &value), 0);
  EXPECT_EQ(a.next(b).flags, FI_RMA | FI_WRITE);
  fi_cq_tagged_entry notice{};
  fi_addr_t source = 0;
  ASSERT_EQ(fi_cq_readfrom(b.cq, &notice, 1, &source), 1);
  EXPECT_EQ(std::tuple(notice.flags, notice.data, notice.len, source),
            std::tuple(FI_RMA | FI_REMOTE_WRITE | FI_REMOTE_CQ_DATA, 5U, 8U, to_a));
  ASSERT_EQ(fi_read(a.ep, &value, 8, nullptr, to_b, 24, 77, nullptr), 0);
  EXPECT_EQ(a.next(b).flags, FI_RMA | FI_READ);
  EXPECT_EQ(std::pair(words[1], value), std::pair(9UL, 4UL));
}

TEST_F(Rma, AnInjectThatIsRefusedIsReported) {
  ASSERT_EQ(fi_inject_write(a.ep, words.data(), 8, to_b, 0, 78), 0);
  EXPECT_EQ(a.next(b).err, FI_EKEYREJECTED);
  fid_mr* twin = nullptr;
  EXPECT_EQ(fi_mr_reg(b.domain, words.data(), 8, FI_REMOTE_READ, 0, 77, 0, &twin, nullptr), -FI_ENOKEY);
}

TEST_F(Rma, DoesAtomicsOnVectors) {
  std::array<std::uint64_t, 6> values{10, 20, 2, 0, 0, 0};
  const std::array<fi_ioc, 2> operands{{{&values[0], 1}, {&values[1], 1}}};
  const fi_ioc compare{&values[2], 2};
  std::array<fi_ioc, 2> results{{{&values[5], 1}, {&values[4], 1}}};
  ASSERT_EQ(fi_compare_atomicv(a.ep, operands.data(), nullptr, 2, &compare, nullptr, 1, results.data(),
                               nullptr, 2, to_b, 8, 77, FI_UINT64, FI_CSWAP, nullptr),
            0);
  EXPECT_EQ(a.next(b).flags, FI_ATOMIC | FI_READ);
  EXPECT_EQ(words, (std::array<std::uint64_t, 4>{1, 10, 3, 4}));
  EXPECT_EQ(std::pair(values[5], values[4]), std::pair(2UL, 3UL));
  std::size_t count = 0;
  EXPECT_EQ(fi_atomicvalid(a.ep, FI_FLOAT, FI_BOR, &count), -FI_EOPNOTSUPP);
  EXPECT_EQ(fi_fetch_atomicvalid(a.ep, FI_DOUBLE, FI_SUM, &count), 0);
  EXPECT_EQ(count, 256U);
}

TEST(Notices, AtASmallQueueThatIsReadSlowlyAreAllKeptInBoundedMemory) {
  const PortOptions options{.caps = FI_RMA, .queue_size = 16};
  const Port writer(options);
  const Port target(options);
  const fi_addr_t peer = writer.insert(target);
  Buffer memory(4096);
  const Region region(target, memory, 1);
  const Buffer bytes = pattern(memory.size());
  // The link's own memory is fixed, but is touched only as traffic grows, and a sanitizer multiplies it.
  constexpr std::uint64_t warm_up = 4000;
  constexpr std::uint64_t writes = warm_up + 10'000;
  std::size_t before = 0;
  std::uint64_t written = 0;
  std::uint64_t noticed = 0;
  for (std::uint64_t round = 0; noticed < writes; ++round) {
    if (written < writes &&
        fi_inject_writedata(writer.ep, bytes.data(), bytes.size(), written, peer, 0, 1) == 0)
      ++written;
    if (written == warm_up && before == 0) before = resident_bytes();
    ASSERT_EQ(fi_cq_read(writer.cq, nullptr, 0), -FI_EAGAIN);
    fi_cq_tagged_entry notice{};
    if (fi_cq_read(target.cq, &notice, round % 20 == 0 ? 1 : 0) != 1) continue;
    ASSERT_EQ(notice.data, noticed++);
  }
  EXPECT_TRUE(same(memory, bytes));
  EXPECT_LT(resident_bytes(), before + (writes - warm_up) * bytes.size() / 2);
}

TEST(ThreadsOfAProgram, UseNoCpuWhileTheyAreBlocked) {
  const Info hints = hints_for(FI_MSG);
  hints->domain_attr->data_progress = FI_PROGRESS_AUTO;
  const Port port(answer_to(*hints), {});
  fi_cq_tagged_entry entry{};
  EXPECT_EQ(fi_cq_sread(port.cq, &entry, 1, nullptr, 10), -FI_EAGAIN);
  const Duration before = cpu_time();
  EXPECT_EQ(fi_cq_sread(port.cq, &entry, 1, nullptr, 1000), -FI_EAGAIN);
  EXPECT_LT(cpu_time() - before, 10ms);
}

/// As ADIOS2's SST opens the provider.
Port open_like_sst(fi_progress data_progress) {
  const Info hints =
      hints_for(FI_MSG | FI_SEND | FI_RECV | FI_REMOTE_READ | FI_REMOTE_WRITE | FI_RMA | FI_READ | FI_WRITE);
  hints->mode = FI_CONTEXT | fi1::local_mr | FI_CONTEXT2 | FI_MSG_PREFIX | FI_ASYNC_IOV | FI_RX_CQ_DATA;
  hints->ep_attr->type = FI_EP_RDM;
  fi_domain_attr& domain = *hints->domain_attr;
  domain.mr_mode = fi1::mr_basic;
  domain.threading = FI_THREAD_SAFE;
  domain.control_progress = FI_PROGRESS_AUTO;
  domain.data_progress = data_progress;
  domain.av_type = FI_AV_MAP;
  return {answer_to(*hints, FI_VERSION(1, 5)), {.format = FI_CQ_FORMAT_DATA}};
}

void read_like_sst(const Port& reader, const Port& writer) {
  Buffer data = pattern(1 << 20);
  const Region other(writer, MutableBytes(data).first(1), 0);
  const Region region(writer, data, 0);
  Buffer buffer(data.size());
  ASSERT_EQ(fi_read(reader.ep, buffer.data(), buffer.size(), nullptr, reader.insert(writer),
                    reinterpret_cast<std::uintptr_t>(data.data()), fi_mr_key(region.mr), &buffer),
            0);
  fi_cq_data_entry entry{};
  ASSERT_EQ(fi_cq_sread(reader.cq, &entry, 1, nullptr, patience / 1ms), 1);
  EXPECT_EQ(entry.op_context, &buffer);
  EXPECT_TRUE(same(buffer, data));
}

TEST(ThreadsOfSst, ReadFromAWriterThatMakesNoCalls) {
  read_like_sst(open_like_sst(FI_PROGRESS_AUTO), open_like_sst(FI_PROGRESS_AUTO));
}

TEST(ThreadsOfSst, ReadFromAWriterThatIsBlockedInARead) {
  const Port writer = open_like_sst(FI_PROGRESS_MANUAL);
  const std::jthread server([&] {
    fi_cq_data_entry entry{};
    EXPECT_EQ(fi_cq_sread(writer.cq, &entry, 1, nullptr, -1), -FI_EAGAIN);
  });
  std::this_thread::sleep_for(20ms);
  read_like_sst(open_like_sst(FI_PROGRESS_MANUAL), writer);
  fi_cq_signal(writer.cq);
}

TEST(ThreadsOfAProgram, WaitOnAQueueAndACounterOfOneEndpoint) {
  const Info hints = hints_for(FI_MSG);
  hints->domain_attr->threading = FI_THREAD_SAFE;
  const Port receiver(answer_to(*hints), {.counters = true});
  const Port sender;
  const fi_addr_t peer = sender.insert(receiver);
  for (std::uint64_t round = 1; round <= 300; ++round) {
    ASSERT_EQ(fi_recv(receiver.ep, nullptr, 0, nullptr, FI_ADDR_UNSPEC, nullptr), 0);
    const auto start = Clock::now();
    {
      const auto count = [&] { EXPECT_EQ(fi_cntr_wait(receiver.receives, round, patience / 1ms), 0); };
      const std::jthread first(count);
      const std::jthread second(count);
      const std::jthread reader([&] {
        fi_cq_tagged_entry entry{};
        EXPECT_EQ(fi_cq_sread(receiver.cq, &entry, 1, nullptr, patience / 1ms), 1);
      });
      std::this_thread::sleep_for(10us * (round % 50));
      EXPECT_EQ(fi_inject(sender.ep, nullptr, 0, peer), 0);
    }
    ASSERT_LT(Clock::now() - start, patience / 2);
  }
}

TEST_F(Rma, AQueuesDescriptorWakesTheUsersOwnPoll) {
  pollfd ready{-1, POLLIN, 0};
  ASSERT_EQ(fi_control(&b.cq->fid, FI_GETWAIT, &ready.fd), 0);
  fid* queue = &b.cq->fid;
  ASSERT_EQ(fi_trywait(b.fabric, &queue, 1), 0);
  EXPECT_EQ(poll(&ready, 1, 10), 0);
  ASSERT_EQ(fi_inject_writedata(a.ep, nullptr, 0, 3, to_b, 0, 77), 0);
  ASSERT_EQ(poll(&ready, 1, patience / 1ms), 1);
  EXPECT_EQ(fi_trywait(b.fabric, &queue, 1), -FI_EAGAIN);
  EXPECT_EQ(b.next(a).data, 3U);
}

TEST(Notices, ThatATargetLeavesInItsReceiveQueueSlowTheInitiator) {
  const Port a{{.caps = FI_MSG | FI_RMA}};
  const Port b{{.caps = FI_MSG | FI_RMA, .separate_queues = true}};
  const fi_addr_t to_b = a.insert(b);
  std::uint64_t word = 0;
  const Region region(b, room_of(word), 1);
  std::array<fi_cq_tagged_entry, 64> entries{};
  std::size_t written = 0;
  const auto write = [&](fid_cq* targets) {
    (void)fi_writedata(a.ep, &word, sizeof word, nullptr, 7, to_b, 0, 1, nullptr);
    (void)fi_cq_read(targets, entries.data(), entries.size());
    const auto ended =
        static_cast<std::size_t>(std::max<ssize_t>(fi_cq_read(a.cq, entries.data(), entries.size()), 0));
    written += ended;
    return ended > 0;
  };
  constexpr std::size_t bound = 2 * max_outstanding_sends;
  for (auto last = Clock::now();
       written < bound && (written < max_outstanding_sends || Clock::now() - last < 300ms);) {
    if (write(b.send_cq)) last = Clock::now();
  }
  EXPECT_LT(written, bound);

  // Its own sends still complete, and the writes go on once it has read their notices.
  ASSERT_EQ(fi_send(b.ep, &word, sizeof word, nullptr, b.insert(a), &word), 0);
  EXPECT_EQ(b.next(a, b.send_cq).op_context, &word);
  for (const auto deadline = Clock::now() + patience; written < bound && Clock::now() < deadline;)
    write(b.cq);
  EXPECT_GE(written, bound);
}

}  // namespace
}  // namespace sennit::test
