#include "support/child.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

namespace sennit::test {
namespace {

std::pair<int, pid_t> start(const std::function<void(const Line&)>& body) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw std::runtime_error("no socket pair");
  std::fflush(nullptr);
  const pid_t pid = fork();
  if (pid < 0) throw std::runtime_error("cannot fork");
  close(ends[pid == 0 ? 0 : 1]);
  if (pid > 0) return {ends[0], pid};

  prctl(PR_SET_PDEATHSIG, SIGKILL);
  try {
    body(Line(ends[1]));
  } catch (const std::exception& error) {
    ADD_FAILURE() << "in the child: " << error.what();
  }
  std::fflush(nullptr);
  _exit(testing::Test::HasFailure() ? 1 : 0);
}

}  // namespace

Line::~Line() { close(fd_); }

void Line::write(Bytes bytes) const {
  if (send(fd_, bytes.data(), bytes.size(), MSG_NOSIGNAL) != std::ssize(bytes))
    throw std::runtime_error("the other process has gone");
}

void Line::read(MutableBytes bytes) const {
  if (TEMP_FAILURE_RETRY(recv(fd_, bytes.data(), bytes.size(), MSG_WAITALL)) != std::ssize(bytes)) {
    throw std::runtime_error("the other process has gone");
  }
}

bool Line::readable() const {
  pollfd wanted{fd_, POLLIN, 0};
  return poll(&wanted, 1, 0) > 0;
}

void Line::await_signal() const {
  char letter = 0;
  read(room_of(letter));
}

Peer Line::meet(Endpoint& endpoint) const {
  write(endpoint.address().bytes());
  std::array<std::byte, Address::size> theirs{};
  read(theirs);
  return endpoint.add_peer(Address::from_bytes(theirs).value()).value();
}

Child::Child(const std::function<void(const Line&)>& body) : Child(start(body)) {}

Child::~Child() { kill(); }

testing::AssertionResult Child::succeeds(const std::function<void()>& meanwhile) {
  int status = 0;
  for (const auto deadline = Clock::now() + patience; waitpid(pid_, &status, WNOHANG) == 0;) {
    if (Clock::now() > deadline) return testing::AssertionFailure() << "the child did not end";
    meanwhile ? meanwhile() : std::this_thread::sleep_for(1ms);
  }
  pid_ = 0;
  return status == 0 ? testing::AssertionSuccess()
                     : testing::AssertionFailure() << "the child's status is " << status;
}

void Child::kill() {
  if (pid_ == 0) return;
  ::kill(pid_, SIGKILL);
  waitpid(std::exchange(pid_, 0), nullptr, 0);
}

void Child::stop() const {
  ::kill(pid_, SIGSTOP);
  waitpid(pid_, nullptr, WUNTRACED);
}

void Child::resume() const { ::kill(pid_, SIGCONT); }

}  // namespace sennit::test
