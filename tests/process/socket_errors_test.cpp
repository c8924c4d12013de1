// System calls on TCP sockets that fail. This program stands in for them, and passes them on unless a test
// says so.

#include <dlfcn.h>
#include <netinet/in.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include <atomic>
#include <thread>

#include "support/child.hpp"

namespace sennit::test {
namespace {

enum class SocketCall : std::uint8_t { none, socket, connect, accept, write, read, watch };

/// While it exists, the first `failures` in each `period` of those calls fail.
class SocketFault {
 public:
  SocketFault(SocketCall call, int error, int failures, int period) {
    error_ = error;
    failures_ = failures;
    period_ = period;
    calls = 0;
    call_ = call;
  }
  SocketFault(const SocketFault&) = delete;
  SocketFault& operator=(const SocketFault&) = delete;
  ~SocketFault() { call_ = SocketCall::none; }

  /// Sets errno if it does. Only a call that makes a socket has none.
  static bool strikes(SocketCall call, int socket = -1) {
    if (call != call_) return false;
    int protocol = IPPROTO_TCP;
    socklen_t size = sizeof protocol;
    if (socket >= 0 && getsockopt(socket, SOL_SOCKET, SO_PROTOCOL, &protocol, &size) != 0) return false;
    if (protocol != IPPROTO_TCP || calls++ % period_ >= failures_) return false;
    errno = error_;
    return true;
  }

  static inline std::atomic<int> calls;

 private:
  static inline std::atomic<SocketCall> call_;
  static inline std::atomic<int> error_;
  static inline std::atomic<int> failures_;
  static inline std::atomic<int> period_;
};

}  // namespace
}  // namespace sennit::test

#define PASS_ON_UNLESS(struck, name, ...)                                                \
  using namespace sennit::test;                                                          \
  static const auto next = reinterpret_cast<decltype(&(name))>(dlsym(RTLD_NEXT, #name)); \
  return (struck) ? -1 : next(__VA_ARGS__)

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
#pragma GCC visibility push(default)
extern "C" {
int socket(int family, int type, int protocol) noexcept {
  PASS_ON_UNLESS(family == AF_INET && (type & 0xf) == SOCK_STREAM && SocketFault::strikes(SocketCall::socket),
                 socket, family, type, protocol);
}
int connect(int fd, const sockaddr* address, socklen_t size) {
  PASS_ON_UNLESS(SocketFault::strikes(SocketCall::connect, fd), connect, fd, address, size);
}
int accept4(int fd, sockaddr* address, socklen_t* size, int flags) {
  PASS_ON_UNLESS(SocketFault::strikes(SocketCall::accept, fd), accept4, fd, address, size, flags);
}
ssize_t send(int fd, const void* bytes, size_t size, int flags) {
  PASS_ON_UNLESS(SocketFault::strikes(SocketCall::write, fd), send, fd, bytes, size, flags);
}
ssize_t sendmsg(int fd, const msghdr* message, int flags) {
  PASS_ON_UNLESS(SocketFault::strikes(SocketCall::write, fd), sendmsg, fd, message, flags);
}
ssize_t recv(int fd, void* bytes, size_t size, int flags) {
  PASS_ON_UNLESS(SocketFault::strikes(SocketCall::read, fd), recv, fd, bytes, size, flags);
}
ssize_t recvmsg(int fd, msghdr* message, int flags) {
  PASS_ON_UNLESS(SocketFault::strikes(SocketCall::read, fd), recvmsg, fd, message, flags);
}
int epoll_ctl(int set, int change, int fd, epoll_event* event) noexcept {
  PASS_ON_UNLESS(change != EPOLL_CTL_DEL && SocketFault::strikes(SocketCall::watch, fd), epoll_ctl, set,
                 change, fd, event);
}
}
#pragma GCC visibility pop
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

namespace sennit::test {
namespace {

constexpr int always = 1 << 30;

class SocketErrors : public ProcessTest {
 protected:
  /// Messages of several sizes arrive once each, whole and in order.
  void transfer(Node& from, Node& to) {
    constexpr std::array<std::size_t, 6> sizes{8, 60'000, 8, 300'000, 3'000, never_eager};
    const Peer peer = from.add_peer(to.address()).value();
    std::vector<Buffer> messages;
    std::vector<Buffer> buffers;
    Op ended;
    for (const std::size_t size : sizes) {
      ASSERT_OK(to.receive(any_peer, 1, buffers.emplace_back(size), {.context = &ended}));
      ASSERT_OK(
          from.send(peer, 1, messages.emplace_back(pattern(size, messages.size())), {.context = &ended}));
    }
    const auto failed = [](const Completion& done) { return done.status != Errc::ok; };
    until([&] {
      return ended.completions.size() == 2 * sizes.size() || std::ranges::any_of(ended.completions, failed);
    });
    for (const Completion& done : ended.completions) ASSERT_OK(done.status);
    for (std::size_t i = 0; i < sizes.size(); ++i) EXPECT_TRUE(same(buffers[i], messages[i]));
    EXPECT_FALSE(to.probe(any_peer, 1).ok());
  }
  void expect_no_loss(SocketCall call, std::initializer_list<int> errors, int failures = 2) {
    for (const int error : errors) {
      SCOPED_TRACE(std::generic_category().message(error));
      Node& first = open({{"SENNIT_LOG", "error"}});
      Node& second = open({{"SENNIT_LOG", "error"}});
      const SocketFault fault(call, error, failures, failures + 1);
      ASSERT_NO_FATAL_FAILURE(transfer(first, second));
      ASSERT_NO_FATAL_FAILURE(transfer(second, first));
      EXPECT_GT(SocketFault::calls, 0);
      for (Node* node : {&first, &second}) (void)node->close(Duration::zero());
    }
  }
};
// The second has a TCP connection beside its path, as rc and ud have.
ON_LINKS(SocketErrors, links_named({"tcp", "ofi_rxd"}));

TEST_P(SocketErrors, ThatPassLoseNothingInWriting) {
  expect_no_loss(SocketCall::write, {ENOBUFS, ENOMEM, EINTR, EAGAIN});
}

TEST_P(SocketErrors, ThatPassLoseNothingInReading) {
  expect_no_loss(SocketCall::read, {ENOBUFS, ENOMEM, EINTR, EAGAIN});
}

TEST_P(SocketErrors, ThatPassLoseNothingInDialling) {
  expect_no_loss(SocketCall::socket, {ENOBUFS, ENOMEM, ENFILE});
  expect_no_loss(SocketCall::connect, {EINTR, EAGAIN, EADDRNOTAVAIL});
}

TEST_P(SocketErrors, ThatPassLoseNothingInAccepting) {
  expect_no_loss(SocketCall::accept, {EMFILE, ENFILE, ENOBUFS, ECONNABORTED, EINTR, EPROTO, EPERM});
}

TEST_P(SocketErrors, LoseNothingWhileEpollTakesNoMoreSockets) {
  expect_no_loss(SocketCall::watch, {ENOMEM});
  expect_no_loss(SocketCall::watch, {ENOSPC}, always);
}

class TcpErrors : public SocketErrors {};
ON_LINKS(TcpErrors, links_named({"tcp"}));

TEST_P(TcpErrors, ASenderSleepsThroughAShortageAndThenGoesOn) {
  Node& sender = open();
  Node& receiver = add_with({.settings = GetParam().settings, .background_progress = true});
  transfer(sender, receiver);
  const Buffer message = pattern(60'000);
  constexpr std::size_t count = 8;  // More than the link holds back.
  Op sent;
  std::jthread relief;
  {
    auto fault = std::make_unique<SocketFault>(SocketCall::write, ENOBUFS, always, always);
    for (std::size_t i = 0; i < count; ++i)
      ASSERT_OK(sender.send(sender.add_peer(receiver.address()).value(), 2, message,
                            {.context = &sent, .level = Level::arrived}));
    const auto start = Clock::now();
    sender.turn(200ms);
    EXPECT_LT(SocketFault::calls, 20 * ((Clock::now() - start) / 1ms));
    relief = std::jthread([fault = std::move(fault)] { std::this_thread::sleep_for(50ms); });
  }
  for (std::size_t before = 0; (before = sent.completions.size()) < count;) {
    sender.turn(patience);
    ASSERT_GT(sent.completions.size(), before);
  }
  for (const Completion& done : sent.completions) EXPECT_OK(done.status);
}

TEST_P(TcpErrors, OneThatEndsAConnectionIsUnseen) {
  Node& struck = open();
  Node& other = open();
  transfer(struck, other);
  for (const SocketCall call : {SocketCall::write, SocketCall::read}) {
    for (const int error : {EPIPE, ECONNRESET, EFAULT, EHOSTUNREACH}) {
      const SocketFault fault(call, error, 1, always);
      transfer(struck, other);
    }
  }
}

TEST_P(TcpErrors, OneThatEndsEveryConnectionEndsTheOperationsOfBothSides) {
  const Settings impatient{{"SENNIT_LOG", "error"}, {"SENNIT_UNREACHABLE_TIMEOUT", "3s"}};
  for (const SocketCall call : {SocketCall::write, SocketCall::read}) {
    for (const auto& [error, fate] :
         {std::pair(EPIPE, Errc::peer_died), {EHOSTUNREACH, Errc::peer_unreachable}}) {
      Node& struck = open(impatient);
      Node& other = open(impatient);
      transfer(struck, other);
      const Peer peer = struck.add_peer(other.address()).value();
      Op here;
      Op there;
      ASSERT_OK(struck.receive(peer, 2, MutableBytes(), {.context = &here}));
      ASSERT_OK(
          other.receive(other.add_peer(struck.address()).value(), 2, MutableBytes(), {.context = &there}));
      run_for(5ms);
      ASSERT_OK(other.inject(other.add_peer(struck.address()).value(), 3, {}));
      const SocketFault fault(call, error, 1, 1);
      ASSERT_OK(struck.inject(peer, 3, {}));
      struck.turn(patience);
      ASSERT_TRUE(here.done());
      EXPECT_EQ(await(here).status, fate);
      EXPECT_NE(await(there).status, Errc::ok);
      for (Node* node : {&struck, &other}) (void)node->close(Duration::zero());
    }
  }
}

}  // namespace
}  // namespace sennit::test
