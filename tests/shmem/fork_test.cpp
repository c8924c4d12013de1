// A PE's children.

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "shmem/pes.hpp"

namespace sennit::test {
namespace {

long global_number;

class Forks : public Pes {};
INSTANTIATE_TEST_SUITE_P(, Forks, testing::Values("shm", "tcp"), [](const auto& each) { return each.param; });

std::size_t bytes_per_page() { return static_cast<std::size_t>(sysconf(_SC_PAGESIZE)); }

TEST_P(Forks, ParentAndChildDoNotSeeEachOthersWrites) {
  launch(2, [](int pe, const Line&) {
    constexpr std::size_t count = 1'000'001;
    shmemx_device_t device = nullptr;
    ASSERT_EQ(shmemx_device_init(SHMEMX_DEVICE_HOST_THREADS, 1000, &device), SHMEMX_OK);
    auto* const block = static_cast<long*>(shmem_malloc(count * sizeof(long)));
    const std::array objects{&global_number, block, block + count - 1,
                             static_cast<long*>(shmemx_device_malloc(sizeof(long)))};
    // Only the other PE has touched these pages.
    for (long* object : objects) shmem_p(object, 1, 1 - pe);
    shmem_barrier_all();
    Child child([&](const Line& parent) {
      parent.await_signal();
      for (long* object : objects) EXPECT_EQ(std::exchange(*object, 3), 1);
      block[count / 2] = 3;
      EXPECT_TRUE(Child([&](const Line&) { EXPECT_EQ(std::exchange(*block, 4), 3); }).succeeds());
      EXPECT_EQ(*block, 3);
    });
    for (long* object : objects) *object = 2;
    child.signal();
    EXPECT_TRUE(child.succeeds());
    shmem_barrier_all();
    for (long* object : objects) EXPECT_EQ(std::pair(*object, shmem_g(object, 1 - pe)), std::pair(2L, 2L));
    EXPECT_EQ(block[count / 2], 0);
  });
  expect_success();
}

TEST_P(Forks, AChildCannotReachAnotherPeAndItsEndIsNotThePes) {
  testing::internal::CaptureStderr();
  launch(2, [](int pe, const Line&) {
    auto* const word = static_cast<long*>(shmem_calloc(1, sizeof(long)));
    EXPECT_STREQ(Child([&](const Line&) { shmem_p(word, 1, 1 - pe); }).succeeds().message(),
                 "the child's status is 256");
    if (auto* const theirs = static_cast<volatile long*>(shmem_ptr(word, 1 - pe))) {
      EXPECT_FALSE(Child([&](const Line&) {
                     std::signal(SIGSEGV, _exit);
                     *theirs = 1;
                   }).succeeds());
    }
    EXPECT_TRUE(Child([&](const Line&) {
                  EXPECT_EQ(std::pair(shmem_my_pe(), shmem_n_pes()), std::pair(pe, 2));
                  shmem_finalize();
                }).succeeds());
    shmem_barrier_all();
    EXPECT_EQ(*word, 0);
  });
  expect_success();
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              testing::HasSubstr("a child that PE 1 has forked is no PE"));
}

TEST_P(Forks, RunningACommandCopiesNothing) {
  launch(1, [](int, const Line&) {
    constexpr std::size_t size = 64 << 20;
    auto* const block = static_cast<char*>(shmem_malloc(size));
    std::memset(block, 1, size);
    // A copy would have to read the heap.
    ASSERT_EQ(mprotect(block + (1 << 20) - reinterpret_cast<std::uintptr_t>(block) % bytes_per_page(),
                       1 << 20, PROT_NONE),
              0);
    EXPECT_EQ(WEXITSTATUS(std::system("exit 3")), 3);
#if __GLIBC_PREREQ(2, 29)  // Before that, popen() is made of fork().
    std::FILE* const output = popen("echo x", "r");
    EXPECT_EQ(std::fgetc(output), 'x');
    EXPECT_EQ(pclose(output), 0);
#endif
  });
  expect_success();
}

TEST_P(Forks, AForkAllocatesNoPagesPastTheLastBlock) {
  launch(1, [](int, const Line&) {
    constexpr std::size_t size = 64 << 20;
    auto* const block = static_cast<char*>(shmem_align(bytes_per_page(), size));
    shmem_free(block);
    EXPECT_TRUE(Child([](const Line&) {}).succeeds());
    std::vector<unsigned char> resident(size / bytes_per_page());
    ASSERT_EQ(mincore(block, size, resident.data()), 0);
    EXPECT_EQ(resident.back() & 1, 0);
  });
  expect_success();
}

}  // namespace
}  // namespace sennit::test
