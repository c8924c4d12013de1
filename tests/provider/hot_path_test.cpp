// Counts what small messages over shared memory cost in allocations, locks and system calls.

#include <dlfcn.h>
#include <pthread.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>

#include "support/child.hpp"
#include "support/fabric.hpp"

namespace {
std::atomic<long> allocations{0};
std::atomic<long> locks{0};
}  // namespace

// NOLINTBEGIN(clang-diagnostic-reserved-identifier)
#pragma GCC visibility push(default)
extern "C" {
void* __libc_malloc(std::size_t size);
void* __libc_memalign(std::size_t alignment, std::size_t size);

void* malloc(std::size_t size) noexcept {
  ++allocations;
  return __libc_malloc(size);
}

void* aligned_alloc(std::size_t alignment, std::size_t size) noexcept {
  ++allocations;
  return __libc_memalign(alignment, size);
}

int pthread_mutex_lock(pthread_mutex_t* mutex) noexcept {
  static const auto real =
      reinterpret_cast<int (*)(pthread_mutex_t*)>(dlsym(RTLD_NEXT, "pthread_mutex_lock"));
  ++locks;
  return real(mutex);
}
}
#pragma GCC visibility pop
// NOLINTEND(clang-diagnostic-reserved-identifier)

namespace sennit::test {
namespace {

constexpr int rounds = 100'000;

class Exchange {
 public:
  Exchange() : to_b_(a_.insert(b_)) {
    const long at_first = allocations;
    run(20'000);
    EXPECT_GT(allocations, at_first) << "the provider's allocations are not being counted";
  }

  /// Each round has an expected inject, an unexpected one, and a send that asks for an ack.
  void run(int count) {
    const iovec piece{buffer_.data(), 8};
    const fi_msg_tagged message{&piece, nullptr, 1, to_b_, 1, 0, nullptr, 0};
    const auto receive = [&] {
      check(fi_trecv(b_.ep, buffer_.data(), buffer_.size(), nullptr, FI_ADDR_UNSPEC, 1, 2, nullptr));
    };
    for (int round = 0; round < count; ++round) {
      receive();
      check(fi_tinject(a_.ep, buffer_.data(), 8, to_b_, 1));
      check(fi_tinject(a_.ep, buffer_.data(), buffer_.size(), to_b_, 1));
      check(fi_tsendmsg(a_.ep, &message, FI_DELIVERY_COMPLETE));
      b_.next(a_);
      receive();
      receive();
      b_.next(a_);
      b_.next(a_);
      a_.next(b_);
    }
  }

 private:
  Port a_;
  Port b_;
  fi_addr_t to_b_;
  std::array<char, 200> buffer_{};
};

TEST(HotPath, AllocatesNothingAndTakesNoLock) {
  Exchange exchange;
  const auto before = std::pair(allocations.load(), locks.load());
  // For long enough that the endpoints' threads ask whether the program is still there.
  for (const auto end = Clock::now() + 350ms; Clock::now() < end;) exchange.run(rounds / 10);
  EXPECT_EQ(std::pair(allocations.load(), locks.load()), before);
}

// New peers and deaths are announced by sockets, so time, not traffic, brings a look at those.
TEST(HotPath, MakesNoSystemCallButOneLookAtTheSocketsEachMillisecond) {
  Child traced([](const Line&) {
    Exchange exchange;
    ASSERT_EQ(ptrace(PTRACE_TRACEME, 0, nullptr, nullptr), 0);
    raise(SIGSTOP);
    exchange.run(rounds);
    syscall(SYS_getppid);  // The end mark.
  });
  int status = 0;
  ASSERT_EQ(waitpid(traced.pid(), &status, 0), traced.pid());
  if (!WIFSTOPPED(status)) GTEST_SKIP() << "ptrace is not allowed";
  ptrace(PTRACE_SETOPTIONS, traced.pid(), nullptr, PTRACE_O_TRACESYSGOOD);
  const auto start = Clock::now();
  std::map<std::uint64_t, long> calls;
  // It stops on the way into each call, and on the way out.
  for (bool entering = true; calls[SYS_getppid] == 0; entering = !entering) {
    ASSERT_EQ(ptrace(PTRACE_SYSCALL, traced.pid(), nullptr, nullptr), 0);
    waitpid(traced.pid(), &status, 0);
    ASSERT_EQ(WSTOPSIG(status), SIGTRAP | 0x80);
    std::uint64_t number = 0;
    ASSERT_TRUE(std::ifstream("/proc/" + std::to_string(traced.pid()) + "/syscall") >> number);
    if (entering) ++calls[number];
  }
  long total = 0;
  for (const auto& [number, count] : calls) total += count;
  // Two endpoints, and the calls that finish raise().
  EXPECT_LE(total, 2 * ((Clock::now() - start) / 1ms) + 8) << testing::PrintToString(calls);
  EXPECT_LE(calls.size(), 4U) << testing::PrintToString(calls);
}

}  // namespace
}  // namespace sennit::test
