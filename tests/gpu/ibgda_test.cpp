// The device's calls on host threads, against the software NIC, with both PEs' heaps in this process.

#include <gtest/gtest.h>

#include <algorithm>
#include <limits>
#include <numeric>
#include <shmemx_device.hpp>

#include "software_nic.hpp"

namespace sennit::test {
namespace {

using namespace sennit::device;

class Ibgda : public testing::Test {
 protected:
  static constexpr std::size_t threads = 64;
  static constexpr std::uint32_t first_count = (1 << 16) - 1000;  // The NIC's counter has 16 bits.
  static constexpr std::uint32_t shared_key = 7;

  struct Heap {
    std::uint64_t count;
    std::uint64_t bits;
    std::uint64_t signal;
    std::array<std::array<std::uint64_t, 100>, threads> rows;
  };

  Ibgda() {
    for (std::uint32_t pe = 0; pe < 2; ++pe) {
      nics[pe] = std::make_unique<SoftwareNic>(
          100 + pe, [this, pe](ibv_send_wr& work) { return carry(pe, work); }, first_count);
      mlx5dv_qp pair{};
      mlx5dv_cq completions{};
      nics[pe]->describe(pair, completions);
      queues[pe] = {static_cast<nic::Entry*>(pair.sq.buf),
                    static_cast<nic::Entry*>(completions.buf),
                    &pair.dbrec[MLX5_SND_DBR],
                    completions.dbrec,
                    static_cast<std::uint64_t*>(pair.bf.reg),
                    pair.sq.wqe_cnt,
                    completions.cqe_cnt,
                    100 + pe,
                    first_count,
                    first_count,
                    first_count,
                    first_count,
                    0,
                    0};
      targets[pe] = {
          nullptr, &never_failed, 0, 0, 0, &queues[pe], {reinterpret_cast<std::uintptr_t>(&heaps[pe]), pe}};
    }
    state.n_pes = 2;
    state.heap = reinterpret_cast<unsigned char*>(&heap);
    state.heap_size = sizeof heap;
    state.shared = shared.get();
    state.targets = targets.data();
    state.heap_for_nic = targets[0].heap_for_nic;
    state.shared_for_nic = {reinterpret_cast<std::uintptr_t>(shared.get()), shared_key};
  }

  /// Null unless the bytes lie in the object.
  template <typename T>
  static std::byte* within(T& object, std::uint64_t address, std::size_t size) {
    const std::uint64_t offset = address - reinterpret_cast<std::uintptr_t>(&object);
    return offset <= sizeof object && size <= sizeof object - offset
               ? reinterpret_cast<std::byte*>(&object) + offset
               : nullptr;
  }

  ibv_wc_status carry(std::uint32_t pe, const ibv_send_wr& work) {
    if (pe == 1 && life-- <= 0) return IBV_WC_RETRY_EXC_ERR;
    const ibv_sge& piece = *work.sg_list;
    std::byte* local = piece.lkey == shared_key ? within(*shared, piece.addr, piece.length)
                                                : within(heap, piece.addr, piece.length);
    if ((work.send_flags & IBV_SEND_INLINE) != 0) local = within(*nics[pe], piece.addr, piece.length);
    if (local == nullptr) return IBV_WC_LOC_PROT_ERR;
    const bool moves = work.opcode == IBV_WR_RDMA_WRITE || work.opcode == IBV_WR_RDMA_READ;
    std::byte* const remote = within(heaps[pe], work.wr.rdma.remote_addr, piece.length);
    if (remote == nullptr || (moves ? work.wr.rdma.rkey : work.wr.atomic.rkey) != pe)
      return IBV_WC_REM_ACCESS_ERR;
    const std::lock_guard lock(bus);
    std::memcpy(work.opcode == IBV_WR_RDMA_WRITE ? remote : local,
                work.opcode == IBV_WR_RDMA_WRITE ? local : remote, piece.length);
    auto& word = *reinterpret_cast<std::uint64_t*>(remote);
    if (work.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) word += work.wr.atomic.compare_add;
    if (work.opcode == IBV_WR_ATOMIC_CMP_AND_SWP && word == work.wr.atomic.compare_add)
      word = work.wr.atomic.swap;
    return IBV_WC_SUCCESS;
  }

  static void on_each_thread(const std::function<void(std::size_t)>& work) {
    std::vector<std::jthread> all;
    all.reserve(threads);
    for (std::size_t i = 0; i < threads; ++i) all.emplace_back(work, i);
  }

  std::array<Heap, 2> heaps{};
  Heap& heap = heaps[0];
  std::unique_ptr<ring::Shared> shared = std::make_unique<ring::Shared>();
  std::uint32_t never_failed = 0;  // Only the NIC tells of a death.
  std::atomic<long> life = std::numeric_limits<long>::max();
  std::mutex bus;
  std::array<nic::Queue, 2> queues{};
  std::array<ring::Target, 2> targets{};
  shmemx_device state{};
  std::array<std::unique_ptr<SoftwareNic>, 2> nics;
};

TEST_F(Ibgda, ThreadsPostThroughTheQueuesWrapWithTheRightResults) {
  constexpr std::uint64_t rounds = 8;
  std::vector<std::uint64_t> tickets(threads * rounds);
  on_each_thread([&](std::size_t me) {
    auto& row = heap.rows[me];
    for (std::uint64_t round = 0; round < rounds; ++round) {
      EXPECT_TRUE(
          fetch_atomic(Thread(), &state, &heap.count, Change::add, 1, 1).read(tickets[me * rounds + round]));
      // By value, through a cell, through a bounce buffer, and from the heap.
      const std::size_t length = round % 4 == 0 ? 1 : round % 4 == 1 ? 20 : row.size();
      std::array<std::uint64_t, 100> sent{};
      std::array<std::uint64_t, 100> own{};
      std::iota(sent.begin(), sent.end(), me << 32 | round << 16);
      auto& local = round % 4 == 3 ? row : own;
      local = sent;
      EXPECT_EQ(put_signal(Thread(), &state, row.data(), local.data(), 8 * length, &heap.signal, 2,
                           SHMEM_SIGNAL_ADD, 1),
                SHMEMX_OK);
      local = {};
      EXPECT_EQ(get(Thread(), &state, local.data(), row.data(), 8 * length, 1), SHMEMX_OK);
      EXPECT_EQ(std::memcmp(local.data(), sent.data(), 8 * length), 0);
    }
    for (int i = 0; i < 20; ++i)
      EXPECT_EQ(atomic(Thread(), &state, &heap.signal, Change::add, 1, 1), SHMEMX_OK);
    EXPECT_EQ(atomic(Thread(), &state, &heap.bits, Change::bit_xor, 1ULL << me, 1), SHMEMX_OK);
    EXPECT_EQ(quiet(Thread(), &state), SHMEMX_OK);
  });
  std::ranges::sort(tickets);
  for (std::size_t i = 0; i < tickets.size(); ++i) ASSERT_EQ(tickets[i], i);
  EXPECT_EQ(heaps[1].signal, threads * (2 * rounds + 20));
  EXPECT_EQ(heaps[1].bits, ~0ULL);
  EXPECT_GT(queues[1].succeeded, (1 << 16) + 4 * SoftwareNic::depth);
}

TEST_F(Ibgda, OnceTheTargetHasDiedEveryFetchQuietAndWaitSaysSo) {
  constexpr std::size_t served = 1100;
  life = served;
  std::array<std::atomic<int>, served> given{};
  on_each_thread([&](std::size_t me) {
    std::uint64_t old = 0;
    while (fetch_atomic(Thread(), &state, &heap.count, Change::add, 1, 1).read(old)) ++given.at(old);
    for (int i = 0; i < 20; ++i) {
      const auto fetched = fetch_atomic(Thread(), &state, &heap.count, Change::add, 1, 1);
      old = 99;
      EXPECT_EQ(std::tuple(fetched.read(old), fetched.status()), std::tuple(false, SHMEMX_PE_FAILED));
      EXPECT_EQ(old, 99U);
      EXPECT_EQ(get(Thread(), &state, heap.rows[me].data(), heap.rows[0].data(), 800, 1), SHMEMX_PE_FAILED);
      EXPECT_EQ(quiet(Thread(), &state), SHMEMX_PE_FAILED);
      EXPECT_EQ(signal_wait(Thread(), &state, &heap.signal, SHMEM_CMP_NE, 0, 1).status(), SHMEMX_PE_FAILED);
    }
    EXPECT_EQ(fetch_atomic(Thread(), &state, &heap.count, Change::add, 1, 0).status(), SHMEMX_OK);
  });
  EXPECT_EQ(std::count(given.begin(), given.end(), 1), served)
      << "only what the NIC has done gives a value, and each once";
  EXPECT_EQ(shared->error, SHMEMX_PE_FAILED);
}

TEST_F(Ibgda, APutThatNobodyAwaitsFailsTheNextQuiet) {
  life = 3;
  const std::uint64_t value = 1;
  for (int i = 0; i < 10; ++i)
    EXPECT_EQ(put(Thread(), &state, &heap.count, &value, sizeof value, 1), SHMEMX_OK);
  EXPECT_EQ(quiet(Thread(), &state), SHMEMX_PE_FAILED);
}

TEST_F(Ibgda, AFaultOnThisSideIsNoDeath) {
  state.shared_for_nic.key = 0;
  EXPECT_EQ(fetch_atomic(Thread(), &state, &heap.count, Change::add, 1, 1).status(), SHMEMX_NO_RESOURCES);
}

}  // namespace
}  // namespace sennit::test
