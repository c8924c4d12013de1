#pragma once

// What the kernels of device_check.cpp do, on a GPU or on the host's threads.

#include <shmemx_stream.hpp>

namespace sennit::test {

using namespace sennit::device;

inline constexpr std::size_t buffer_size = 1 << 20;
inline constexpr std::size_t number_count = 40'001;
inline constexpr int victim = 2;

struct Heap {
  unsigned char inbox[buffer_size];
  unsigned char local[buffer_size];
  std::uint64_t numbers[2][number_count];
  std::uint64_t step;
  std::uint64_t wide_bits;
  std::uint64_t signal;
  std::uint64_t count;
  std::uint64_t doomed_count;
  std::uint64_t never;
  std::uint32_t bits;
  std::int32_t flag;
  float largest;
};

/// In memory that both the host and the device reach.
struct Tally {
  std::uint32_t failed_line;  ///< Of a check that has not held.
  std::uint32_t host_wanted;
  std::uint32_t host_done;
  std::uint64_t nanoseconds;
};

struct Scene {
  shmemx_device_t device;
  Heap* heap;
  Tally* tally;
  int me;
  int other;
  std::uint64_t round;  ///< How many times this case has been run before.
};

#define EXPECT(condition) \
  ((condition) ? void() : issue::store<std::uint32_t>(it.tally->failed_line, __LINE__))

SENNIT_ANYWHERE inline unsigned char byte_at(std::size_t i, std::uint64_t seed) {
  return static_cast<unsigned char>(i % 251 + seed);
}

/// PEs 0 and 1 trade messages of each kind of size, and read their own back.
struct Moves {
  template <typename Group>
  SENNIT_DEVICE void operator()(Group group, const Scene& it) const {
    Heap& heap = *it.heap;
    const std::size_t sizes[] = {0, 1, 8, 100, 248, 4099, buffer_size - 1};
    std::uint64_t signals = it.round * 2 * 7;
    const auto await_other = [&] {
      std::uint64_t seen = 0;
      EXPECT(signal_wait(group, it.device, &heap.signal, SHMEM_CMP_GE, ++signals, it.other).read(seen) &&
             seen >= signals);
    };
    for (const std::size_t size : sizes) {
      const std::uint64_t seed = signals;
      for (std::size_t i = group.rank(); i < size; i += group.size())
        heap.local[i] = byte_at(i, seed + it.me);
      EXPECT(put_signal(group, it.device, heap.inbox, heap.local, size, &heap.signal, 1, SHMEM_SIGNAL_ADD,
                        it.other) == SHMEMX_OK);
      await_other();
      for (std::size_t i = group.rank(); i < size; i += group.size())
        EXPECT(heap.inbox[i] == byte_at(i, seed + it.other));
      EXPECT(quiet(group, it.device) == SHMEMX_OK);
      EXPECT(get(group, it.device, heap.local + 1, heap.inbox, size, it.other) == SHMEMX_OK);
      for (std::size_t i = group.rank(); i < size; i += group.size())
        EXPECT(heap.local[i + 1] == byte_at(i, seed + it.me));
      EXPECT(fence(group, it.device) == SHMEMX_OK);
      EXPECT(atomic(group, it.device, &heap.signal, Change::add, 1, it.other) == SHMEMX_OK);
      await_other();
    }
  }
};

/// All three PEs. It leaves 3i + 3 in numbers[1][i].
struct Collectives {
  template <typename Group>
  SENNIT_DEVICE void operator()(Group group, const Scene& it) const {
    Heap& heap = *it.heap;
    for (std::size_t i = group.rank(); i < number_count; i += group.size()) heap.numbers[0][i] = i + it.me;
    EXPECT(reduce(group, it.device, heap.numbers[1], heap.numbers[0], number_count, Reduce::sum) ==
           SHMEMX_OK);
    EXPECT(broadcast(group, it.device, heap.numbers[0], heap.numbers[0], sizeof heap.numbers[0], 2) ==
           SHMEMX_OK);
    for (std::size_t i = group.rank(); i < number_count; i += group.size())
      EXPECT(heap.numbers[1][i] == 3 * i + 3 && heap.numbers[0][i] == i + 2);
    if (group.rank() == 0) heap.largest = static_cast<float>(it.me) - 5;
    EXPECT(reduce(group, it.device, &heap.largest, &heap.largest, 1, Reduce::max) == SHMEMX_OK &&
           heap.largest == -3);
    EXPECT(reduce(group, it.device, &heap.largest, &heap.largest, 1, Reduce::bit_or) == SHMEMX_INVALID);
    EXPECT(atomic(group, it.device, &heap.flag, Change::add, -1, (it.me + 1) % 3) == SHMEMX_OK);
    std::int32_t seen = 0;
    EXPECT(wait_until(group, it.device, &heap.flag, SHMEM_CMP_LT, 0, (it.me + 2) % 3).read(seen) &&
           seen == -1);
    EXPECT(barrier_all(group, it.device) == SHMEMX_OK);
  }
};

/// It ends without a quiet.
struct Leaving {
  static constexpr std::uint64_t count = 2048;
  std::uint64_t value;

  template <typename Group>
  SENNIT_DEVICE void operator()(Group group, const Scene& it) const {
    for (std::uint64_t i = group.rank(); i < count; i += group.size())
      EXPECT(put(Thread(), it.device, &it.heap->numbers[0][i], &value, sizeof value, (it.me + 1) % 3) ==
             SHMEMX_OK);
  }
};

/// It communicates only when the host has had the time to start waiting for it.
struct Lingering {
  template <typename Group>
  SENNIT_DEVICE void operator()(Group group, const Scene& it) const {
    Heap& heap = *it.heap;
    issue::store<std::uint32_t>(it.tally->host_wanted, 1);
    while (issue::load(it.tally->host_done) == 0) platform::pause();
    EXPECT(wait_until(group, it.device, &heap.never, SHMEM_CMP_NE, 0, it.me, 50'000'000).status() ==
           SHMEMX_TIMED_OUT);
    EXPECT(put_signal(group, it.device, heap.inbox, heap.local, buffer_size, &heap.step, 1, SHMEM_SIGNAL_ADD,
                      (it.me + 1) % 3) == SHMEMX_OK);
    EXPECT(signal_wait(group, it.device, &heap.step, SHMEM_CMP_EQ, 2, (it.me + 2) % 3).status() == SHMEMX_OK);
    EXPECT(barrier_all(group, it.device) == SHMEMX_OK);
  }
};

/// Buffers in a kernel's parameters and on its stack, each operation, and bad input.
struct Details {
  Details() {
    for (std::size_t i = 0; i < sizeof given; ++i) given[i] = byte_at(i, 9);
  }

  template <typename Word>
  SENNIT_DEVICE static void change_in_each_way(const Scene& it, Word* word) {
    const auto gives = [&](Word expected, Change change, Word operand, Word compare) {
      Word old = 99;
      return fetch_atomic(Thread(), it.device, word, change, operand, it.other, compare).read(old) &&
             old == expected;
    };
    EXPECT(gives(0, Change::bit_or, 12, 0) && gives(12, Change::bit_xor, 5, 0) &&
           gives(9, Change::bit_and, 3, 0));
    EXPECT(gives(1, Change::compare_swap, 7, 2) && gives(1, Change::compare_swap, 7, 1));
    EXPECT(gives(7, Change::write, 4, 0) && gives(4, Change::read, 0, 0));
  }

  unsigned char given[1000]{};

  SENNIT_DEVICE void operator()(Thread one, const Scene& it) const {
    Heap& heap = *it.heap;
    unsigned char own[sizeof given];
    EXPECT(put(one, it.device, heap.inbox, given, sizeof given, it.other) == SHMEMX_OK &&
           quiet(one, it.device) == SHMEMX_OK);
    for (std::size_t start = 1; start <= 17; ++start) {
      const std::size_t size = sizeof own - 20 - 3 * start;
      own[size + 1] = 0;
      EXPECT(get(one, it.device, own + 1, heap.inbox + start, size, it.other) == SHMEMX_OK &&
             own[size + 1] == 0);
      for (std::size_t i = 0; i < size; ++i) EXPECT(own[i + 1] == byte_at(i + start, 9));
    }
    change_in_each_way(it, &heap.bits);
    change_in_each_way(it, &heap.wide_bits);

    EXPECT(put(one, it.device, own, own, 8, it.other) == SHMEMX_INVALID);
    EXPECT(get(one, it.device, own, heap.inbox, 8, 3) == SHMEMX_INVALID);
    EXPECT(signal_wait(one, it.device, &heap.never, SHMEM_CMP_NE, 0, it.other, 1'000'000).status() ==
           SHMEMX_TIMED_OUT);
  }
};

/// Every thread for itself, with many more commands than the ring has slots.
struct Crowd {
  static constexpr std::uint64_t total = 1 << 14;

  template <typename Group>
  SENNIT_DEVICE void operator()(Group group, const Scene& it) const {
    for (std::uint64_t i = group.rank(); i < total; i += group.size()) {
      EXPECT((i % 15 == 0 ? fetch_atomic(Thread(), it.device, &it.heap->count, Change::add, 1, 0).status()
                          : atomic(Thread(), it.device, &it.heap->count, Change::add, 1, 0)) == SHMEMX_OK);
    }
    EXPECT(quiet(group, it.device) == SHMEMX_OK);
  }
};

/// While the victim is stopped, one thread waits on it and the others get far ahead with another PE.
struct Overtaking {
  template <typename Group>
  SENNIT_DEVICE void operator()(Group group, const Scene& it) const {
    if (group.rank() == 0)
      EXPECT(fetch_atomic(Thread(), it.device, &it.heap->never, Change::read, 0, victim).status() ==
             SHMEMX_OK);
    if (group.rank() != group.size() - 1) return;
    for (std::uint64_t i = 0; i < 3 * ring::slot_count; ++i)
      EXPECT(fetch_atomic(Thread(), it.device, &it.heap->never, Change::read, 0, it.other).status() ==
             SHMEMX_OK);
    issue::store<std::uint32_t>(it.tally->host_wanted, 1);
  }
};

struct Outliving {
  SENNIT_DEVICE void operator()(Thread one, const Scene& it) const {
    for (std::uint64_t i = 0; i < 160; ++i) {
      if (i == 30) issue::store<std::uint32_t>(it.tally->host_wanted, 1);
      while (i == 30 && issue::load(it.tally->host_done) == 0) platform::pause();
      std::uint64_t old = 999;
      const auto fetched = fetch_atomic(one, it.device, &it.heap->doomed_count, Change::add, 1, victim);
      EXPECT(i < 30 ? fetched.read(old) && old == i
                    : !fetched.read(old) && fetched.status() == SHMEMX_PE_FAILED);
      EXPECT(quiet(one, it.device) == (i < 30 ? SHMEMX_OK : SHMEMX_PE_FAILED));
      EXPECT(fetch_atomic(one, it.device, &it.heap->doomed_count, Change::add, 1, it.other).read(old) &&
             old == i);
    }
  }
};

/// A put to the victim is never confirmed, whether or not its death has been seen. Then all else fails at
/// once.
struct Aftermath {
  template <typename Group>
  SENNIT_DEVICE void operator()(Group group, const Scene& it) const {
    Heap& heap = *it.heap;
    (void)put(group, it.device, heap.inbox, heap.local, 8, victim);
    EXPECT(quiet(group, it.device) == SHMEMX_PE_FAILED);
    EXPECT(get(group, it.device, heap.local, heap.inbox, 1000, victim) == SHMEMX_PE_FAILED);
    EXPECT(put(group, it.device, heap.inbox, heap.local, 8, victim) == SHMEMX_PE_FAILED);
    EXPECT(put_signal(group, it.device, heap.inbox, heap.local, 8, &heap.signal, 1, SHMEM_SIGNAL_SET,
                      victim) == SHMEMX_PE_FAILED);
    EXPECT(atomic(group, it.device, &heap.count, Change::add, 1, victim) == SHMEMX_PE_FAILED);
    EXPECT(sync_all(group, it.device) == SHMEMX_PE_FAILED);
    EXPECT(signal_wait(group, it.device, &heap.never, SHMEM_CMP_NE, 0, victim).status() == SHMEMX_PE_FAILED);
    EXPECT(signal_wait(group, it.device, &heap.never, SHMEM_CMP_NE, 0, SHMEMX_ANY_PE).status() ==
           SHMEMX_PE_FAILED);
  }
};

struct Stopping {
  SENNIT_DEVICE void operator()(Thread one, const Scene& it) const {
    issue::store<std::uint32_t>(it.tally->host_wanted, 1);
    EXPECT(signal_wait(one, it.device, &it.heap->never, SHMEM_CMP_NE, 0, it.other).status() ==
           SHMEMX_STOPPED);
  }
};

/// Every thread's fetch-adds, or puts, and then one quiet.
struct Timing {
  bool fetching;
  std::uint64_t count;

  template <typename Group>
  SENNIT_DEVICE void operator()(Group group, const Scene& it) const {
    const std::uint64_t start = platform::nanoseconds();
    for (std::uint64_t i = group.rank(); i < count; i += group.size()) {
      EXPECT((fetching ? fetch_atomic(Thread(), it.device, &it.heap->count, Change::add, 1, it.other).status()
                       : put(Thread(), it.device, it.heap->inbox + 8 * i, &i, 8, it.other)) == SHMEMX_OK);
    }
    EXPECT(quiet(group, it.device) == SHMEMX_OK);
    if (group.rank() == 0) it.tally->nanoseconds = platform::nanoseconds() - start;
  }
};

#undef EXPECT

}  // namespace sennit::test
