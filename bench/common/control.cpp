#include "common/control.hpp"

#include <sys/socket.h>

#include <cstring>
#include <stdexcept>

#include "common/error.hpp"

namespace bench {

std::array<Control, 2> Control::make_pair() {
  std::array<int, 2> ends{};
  check_system(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()), "socketpair");
  return {Control(Fd(ends[0])), Control(Fd(ends[1]))};
}

std::vector<std::byte> Control::exchange(ConstBytes mine, const Idle& idle) const {
  check_system(send(socket_.get(), mine.data(), mine.size(), MSG_NOSIGNAL), "control send");
  for (;;) {
    // Spins even with nothing to poll: the host tends to move a virtual core that goes to sleep.
    const ssize_t size = recv(socket_.get(), nullptr, 0, MSG_DONTWAIT | MSG_PEEK | MSG_TRUNC);
    if (size >= 0 || errno != EAGAIN) {
      std::vector<std::byte> theirs(static_cast<std::size_t>(check_system(size, "control recv")));
      check_system(recv(socket_.get(), theirs.data(), theirs.size(), 0), "control recv");
      return theirs;
    }
    if (idle) idle();
  }
}

std::uint64_t Control::exchange(std::uint64_t mine, const Idle& idle) const {
  const std::vector<std::byte> bytes = exchange(std::as_bytes(std::span(&mine, 1)), idle);
  std::uint64_t theirs = 0;
  if (bytes.size() != sizeof theirs) throw std::runtime_error("the two processes are out of step");
  std::memcpy(&theirs, bytes.data(), sizeof theirs);
  return theirs;
}

void Control::barrier(const Idle& idle) const { static_cast<void>(exchange(std::uint64_t{0}, idle)); }

}  // namespace bench
