// What the kernel lets a local peer do with allocated memory.

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "support/child.hpp"

namespace sennit::test {
namespace {

constexpr std::size_t region_size = 1 << 20;
constexpr Key region_key{1};

struct MappedRegion {
  std::byte* start;
  std::size_t size;
  bool writable;
};

std::vector<MappedRegion> mapped_regions() {
  std::vector<MappedRegion> regions;
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    void* start = nullptr;
    void* end = nullptr;
    char writable = 0;
    if (line.find("sennit-region") == std::string::npos ||
        std::sscanf(line.c_str(), "%p-%p %*c%c", &start, &end, &writable) != 3)
      continue;
    auto* const first = static_cast<std::byte*>(start);
    regions.push_back(
        {first, static_cast<std::size_t>(static_cast<std::byte*>(end) - first), writable == 'w'});
  }
  return regions;
}

class Protection : public testing::Test, protected Nodes {
 protected:
  /// When signalled, the owner writes its first byte anew and signals back.
  static auto owner_of(RegionOptions options) {
    options.key = region_key;
    return [options](const Line& line) {
      Node node(Settings{{"SENNIT_LINKS", "shm"}});
      const MutableBytes memory = node.allocate(region_size, options).value().memory;
      for (line.meet(node);; line.signal()) {
        while (!line.readable()) node.turn(1ms);
        line.await_signal();
        memory[0] = std::byte{42};
      }
    };
  }
};

TEST_F(Protection, APeerCannotMakeAReadOnlyAllocationWritable) {
  Child owner(owner_of({.writable = false}));
  Node& node = add();
  const Peer peer = owner.meet(node);
  std::byte first{};
  Op got;
  ASSERT_OK(node.get(peer, {region_key}, room_of(first), {.context = &got}));
  ASSERT_OK(await(got).status);
  until([] { return !mapped_regions().empty(); });
  const MappedRegion region = mapped_regions().front();
  EXPECT_FALSE(region.writable);
  EXPECT_NE(mprotect(region.start, region.size, PROT_READ | PROT_WRITE), 0);
  EXPECT_NE(madvise(region.start, region.size, MADV_REMOVE), 0);

  // Opening a descriptor again through /proc ignores how it was opened before.
  int reopened = 0;
  for (const auto& entry :
       std::filesystem::directory_iterator("/proc/" + std::to_string(owner.pid()) + "/fd")) {
    std::error_code gone;
    if (std::filesystem::read_symlink(entry, gone).string().find("sennit-region") == std::string::npos)
      continue;
    const int file = ::open(entry.path().c_str(), O_RDWR);
    ASSERT_GE(file, 0);
    ++reopened;
    EXPECT_EQ(mmap(nullptr, region.size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0), MAP_FAILED);
    EXPECT_EQ(pwrite(file, "x", 1, region_size), -1);
    EXPECT_NE(fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, region_size / 2, region_size), 0);
    close(file);
  }
  EXPECT_EQ(reopened, 1);

  // The owner still writes, and the peer still reads without it.
  owner.signal();
  owner.await_signal();
  owner.stop();
  Op again;
  ASSERT_OK(node.get(peer, {region_key}, room_of(first), {.context = &again}));
  EXPECT_OK(await(again).status);
  EXPECT_EQ(first, std::byte{42});
  owner.kill();
}

TEST_F(Protection, APeerGetsNoMappingOfAWriteOnlyAllocation) {
  Child owner(owner_of({.readable = false}));
  Node& node = add();
  const Peer peer = owner.meet(node);
  for (int round = 0; round < 3; ++round) {
    Op put;
    ASSERT_OK(node.put(peer, {region_key}, bytes_of(round), {.context = &put}));
    ASSERT_OK(await(put).status);
    run_for(5ms);
  }
  EXPECT_TRUE(mapped_regions().empty());
  owner.kill();
}

}  // namespace
}  // namespace sennit::test
