#include "link/shm/ring/ring.hpp"

#include <sys/mman.h>

#include <random>

#include "base/bulk_copy.hpp"
#include "base/bytes.hpp"
#include "link/shm/cma.hpp"
#include "support/data.hpp"

namespace sennit::detail::shm {
namespace {

using test::Buffer;
using test::pattern;
using test::same;

struct Ring {
  explicit Ring(std::uint64_t start = 0)
      : file(RingMemory::create(1 << 16).value()),
        writer(started(start)),
        reader(RingMemory::map(file).value()) {}

  [[nodiscard]] RingMemory started(std::uint64_t start) const {
    RingMemory memory = RingMemory::map(file).value();
    memory.control().start = start;
    return memory;
  }

  bool write(Bytes bytes) {
    if (!writer.has_room(RingSide::footprint(bytes.size()))) return false;
    copy_bytes(writer.body(), bytes.data(), bytes.size());
    writer.publish(RecordKind::frame, bytes.size());
    return true;
  }

  Fd file;
  RingWriter writer;
  RingReader reader;
};

TEST(Ring, CarriesRecordsInOrderAcrossEveryWrap) {
  // The serial number wraps after 64 GiB, and the position after 2^64 bytes.
  for (const std::uint64_t start : {0ULL, (1ULL << 36) - 4096, -4096ULL}) {
    Ring ring(start);
    std::mt19937 random(1);
    const auto record = [&](std::size_t index) {
      return pattern(index * index % (index % 50 == 0 ? ring.writer.max_record() : 100), index);
    };
    for (std::size_t written = 0, read = 0; read < 20'000;) {
      for (auto burst = random() % 2000; burst > 0 && ring.write(record(written)); --burst) ++written;
      for (auto burst = random() % 2000; burst > 0 && ring.reader.ready(); --burst) {
        if (burst % 2 == 0) {
          ASSERT_TRUE(same(ring.reader.front().bytes, record(read++)));
          ring.reader.pop(ring.reader.front());
          continue;
        }
        std::array<Bytes, 7> room;
        const auto [frames, end] = ring.reader.gather(room);
        ASSERT_FALSE(frames.empty());
        for (const Bytes frame : frames) ASSERT_TRUE(same(frame, record(read++)));
        ring.reader.advance(end);
      }
      ASSERT_EQ(ring.reader.ready(), read < written);
    }
  }
}

TEST(Ring, OldPayloadNeverPassesForARecord) {
  Ring ring;
  const std::size_t capacity = ring.writer.capacity();
  // A payload that holds, at each aligned place, the stamp that will be due there on the next lap.
  Buffer forged(capacity / 2 - RingSide::stamp_size);
  for (std::size_t place = RingSide::alignment; place < capacity / 2; place += RingSide::alignment) {
    store(&forged[place - RingSide::stamp_size], (((capacity + place) / RingSide::alignment) | 0x80000000)
                                                     << 32);
  }
  for (const Bytes record : {Bytes(forged), Bytes(forged), Bytes(), Bytes(), Bytes()}) {
    ASSERT_TRUE(ring.write(record));
    ASSERT_TRUE(ring.reader.ready());
    ring.reader.pop(ring.reader.front());
    ASSERT_FALSE(ring.reader.ready());
  }
}

TEST(Ring, AFileThatCouldShrinkIsRefused) {
  const Fd file(memfd_create("unsealed", 0));
  ASSERT_EQ(ftruncate(file.get(), static_cast<off_t>(2 * page_size())), 0);
  EXPECT_EQ(RingMemory::map(file).status(), Errc::protocol_error);
}

TEST(CmaResult, CountsOnlyIfTheGuardStillStands) {
  const Buffer message = pattern(5000);
  std::uint64_t guard = 41;
  const RemoteBuffer from{reinterpret_cast<std::uintptr_t>(message.data()),
                          reinterpret_cast<std::uintptr_t>(&guard), guard};
  Buffer buffer(4000);
  ASSERT_EQ(cma_read(getpid(), from, 1000, buffer), CmaResult::done);
  EXPECT_TRUE(same(buffer, Bytes(message).subspan(1000)));
  EXPECT_EQ(cma_read(getpid(), {from.address, 8, guard}, 1000, buffer), CmaResult::stale);  // It is unmapped.
  guard = 0;
  EXPECT_EQ(cma_read(getpid(), from, 1000, buffer), CmaResult::stale);
}

TEST(BulkCopy, CopiesExactlyTheBytesGiven) {
  const Buffer source = pattern(40'000);
  const Mapping memory = Mapping::of(create_shared_file("test", 1 << 16).value(), 1 << 16).value();
  std::vector copies{copy_bulk, copy_streaming};
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) copies.push_back(copy_with_vectors);
#endif
  for (const auto copy : copies) {
    for (const std::size_t size : {2048, 2049, 8191, 8192, 8449, 32768}) {
      for (const std::size_t offset : {0, 1, 24, 63}) {
        const MutableBytes area(memory.data(), size + 128);
        std::ranges::fill(area, std::byte{0});
        Buffer expected(area.size());
        std::ranges::copy(Bytes(source).subspan(3, size), &expected[offset]);
        copy(&area[offset], Bytes(source).subspan(3, size));
        EXPECT_TRUE(same(area, expected)) << size << " bytes at " << offset;
      }
    }
  }
}

}  // namespace
}  // namespace sennit::detail::shm
