// Sennit as a guest in somebody else's process.

#include <dlfcn.h>
#include <gmock/gmock.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>

#include "support/child.hpp"

namespace sennit::test {
namespace {

/// While it lives, this process can open nothing.
class NoDescriptors {
 public:
  NoDescriptors() {
    getrlimit(RLIMIT_NOFILE, &plenty_);
    const rlimit none{0, plenty_.rlim_max};
    setrlimit(RLIMIT_NOFILE, &none);
  }
  ~NoDescriptors() { setrlimit(RLIMIT_NOFILE, &plenty_); }

 private:
  rlimit plenty_{};
};

class Guest : public ProcessTest {
 protected:
  void pass(Node& from, Node& to, Bytes message = pattern(200'000)) {
    Buffer buffer(message.size());
    Op sent;
    Op received;
    ASSERT_OK(to.receive(any_peer, 1, buffer, {.context = &received}));
    ASSERT_OK(from.send(from.add_peer(to.address()).value(), 1, message, {.context = &sent}));
    EXPECT_OK(await(received).status);
    EXPECT_OK(await(sent).status);
    EXPECT_TRUE(same(buffer, message));
  }
};
ON_LINKS(Guest, links_between_processes());

TEST_P(Guest, LeavesNoDescriptorThreadOrSignalHandlerAndPrintsNothing) {
  const auto handlers = [] {
    std::vector<void*> all;
    for (int number = 1; number < 32; ++number) {
      struct sigaction action {};
      sigaction(number, nullptr, &action);
      all.push_back(reinterpret_cast<void*>(action.sa_handler));
      // Loading the library has set none either.
      Dl_info owner{};
      EXPECT_TRUE(dladdr(all.back(), &owner) == 0 || std::strstr(owner.dli_fname, "libsennit") == nullptr);
    }
    return all;
  };
  testing::internal::CaptureStdout();
  testing::internal::CaptureStderr();
  const auto before = std::tuple(entries_of("/proc/self/fd"), handlers());
  {
    Nodes own;
    Node& a = own.add(GetParam().settings);
    Node& b = own.add(GetParam().settings);
    EXPECT_OK(a.inject(a.add_peer(b.address()).value(), 1, {}));
    own.until([&] { return b.probe(any_peer, 1).ok(); });
  }
  const auto after = std::tuple(entries_of("/proc/self/fd"), handlers());
  const std::string errors = testing::internal::GetCapturedStderr();
  EXPECT_EQ(testing::internal::GetCapturedStdout() + errors, "");
  EXPECT_EQ(before, after);
  // A joined thread leaves this list a moment later.
  until([] {
    return std::ranges::none_of(std::filesystem::directory_iterator("/proc/self/task"), [](const auto& task) {
      std::string name;
      std::ifstream(task.path() / "comm") >> name;
      return name.starts_with("sennit-");
    });
  });
}

TEST_P(Guest, IsUnharmedByAForkedChildThatExits) {
  Node& a = open();
  Node& b = open();
  pass(a, b);
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) {
    { const Endpoint destroyed = std::move(a); }
    _exit(0);
  }
  int status = 1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  pass(a, b);
  pass(b, a);
}

TEST_P(Guest, LosesNothingWhileItIsOutOfDescriptors) {
  if (GetParam().link == "ofi") GTEST_SKIP() << "a provider that cannot connect makes the peer unreachable";
  Node& a = open();
  Node& b = open({{"SENNIT_LOG", "off"}});
  ASSERT_OK(a.inject(a.add_peer(b.address()).value(), 1, {}));
  ASSERT_EQ(b.probe(any_peer, 2).status(), Errc::not_found);
  Node& late = open();
  Node& later = open();
  ASSERT_OK(late.inject(late.add_peer(b.address()).value(), 2, {}));
  const Peer unmet = later.add_peer(b.address()).value();

  std::optional<NoDescriptors> none(std::in_place);
  run_for(100ms);
  const bool early = b.probe(any_peer, 2).ok();
  const Status refused = later.inject(unmet, 3, {});
  none.reset();

  EXPECT_FALSE(early);
  EXPECT_EQ(refused, Errc::no_resources);
  EXPECT_THAT(refused.message(), testing::HasSubstr("Too many open files"));
  EXPECT_OK(later.inject(unmet, 3, {}));
  until([&] { return b.probe(any_peer, 2).ok() && b.probe(any_peer, 3).ok(); });
}

TEST_P(Guest, HearsAPeerThatLeftWhileItWasOutOfDescriptors) {
  Node& node = open({{"SENNIT_LOG", "off"}});
  Node& leaver = open();
  const Peer peer = node.add_peer(leaver.address()).value();
  Op received;
  ASSERT_OK(node.receive(peer, 1, MutableBytes(), {.context = &received}));
  ASSERT_OK(leaver.inject(leaver.add_peer(node.address()).value(), 1, {}));
  ASSERT_OK(node.inject(peer, 1, {}));
  ASSERT_TRUE(leaver.close().ok());
  {
    const NoDescriptors none;
    run_for(100ms);
  }
  EXPECT_OK(await(received).status);
}

TEST_P(Guest, CarriesOnThroughForkSystemAndSpawn) {
  if (sanitized && GetParam().link == "tcp")
    GTEST_SKIP() << "the sanitizer's allocator can stay locked in the child of a process that has threads";
  Node& a = open();
  Node& b = open();
  const Buffer message = pattern(8 << 20);
  Buffer buffer(message.size());
  Op received;
  ASSERT_OK(b.receive(any_peer, 2, buffer, {.context = &received}));
  ASSERT_OK(a.send(a.add_peer(b.address()).value(), 2, message, {.quiet = true}));
  turn();
  EXPECT_EQ(std::system("true"), 0);  // glibc makes this a posix_spawn.
  turn();
  Child forked([&](const Line&) {
    Node own(GetParam().settings);
    EXPECT_OK(own.inject(own.add_peer(b.address()).value(), 3, {}));
  });
  EXPECT_TRUE(forked.succeeds([&] { turn(); }));
  EXPECT_OK(await(received).status);
  EXPECT_TRUE(same(buffer, message));
  until([&] { return b.probe(any_peer, 3).ok(); });
}

TEST_P(Guest, SendsTheNewBytesOfAnAddressThatWasMappedAgain) {
  Node& a = open();
  Node& b = open();
  constexpr std::size_t size = 1 << 20;
  void* start = nullptr;
  for (const std::uint64_t round : {1, 2}) {
    start = mmap(start, size, PROT_READ | PROT_WRITE,
                 MAP_PRIVATE | MAP_ANONYMOUS | (round > 1 ? MAP_FIXED : 0), -1, 0);
    const MutableBytes message(static_cast<std::byte*>(start), size);
    std::ranges::copy(pattern(size, round), message.begin());
    pass(a, b, message);
    // The range stays reserved, or another thread could take it.
    ASSERT_EQ(syscall(SYS_mmap, start, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0),
              reinterpret_cast<long>(start));
  }
  munmap(start, size);
}

}  // namespace
}  // namespace sennit::test
