#include "measure/control.hpp"

#include <sys/socket.h>

#include <memory>

#include "support/error.hpp"

namespace bench {
namespace {

void write_all(const Fd& socket, ConstBytes bytes) {
  while (!bytes.empty()) {
    const ssize_t size = send(socket.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    bytes = bytes.subspan(static_cast<std::size_t>(check_system(size, "control send")));
  }
}

void read_all(const Fd& socket, Bytes buffer, const Idle& idle) {
  while (!buffer.empty()) {
    // Spins even with nothing to poll: the host tends to move a virtual core that goes to sleep.
    const ssize_t size = recv(socket.get(), buffer.data(), buffer.size(), MSG_DONTWAIT);
    if (size == 0) throw std::runtime_error("the other process has gone");
    if (size > 0 || errno != EAGAIN) {
      buffer = buffer.subspan(static_cast<std::size_t>(check_system(size, "control recv")));
    } else if (idle) {
      idle();
    }
  }
}

std::vector<std::byte> trade_over(const Fd& socket, ConstBytes mine, const Idle& idle) {
  auto size = static_cast<std::uint16_t>(mine.size());
  if (size != mine.size()) throw std::length_error("a control message must be shorter than 64 KiB");
  std::vector<std::byte> message(sizeof size + size);
  std::memcpy(message.data(), &size, sizeof size);
  std::copy(mine.begin(), mine.end(), message.begin() + sizeof size);
  write_all(socket, message);

  read_all(socket, std::as_writable_bytes(std::span(&size, 1)), idle);
  message.resize(size);
  read_all(socket, message, idle);
  return message;
}

}  // namespace

Control::Control(Fd socket)
    : trade_([owned = std::make_shared<Fd>(std::move(socket))](ConstBytes mine, const Idle& idle) {
        return trade_over(*owned, mine, idle);
      }) {}

std::array<Control, 2> Control::make_pair() {
  std::array<int, 2> ends{};
  check_system(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "socketpair");
  return {Control(Fd(ends[0])), Control(Fd(ends[1]))};
}

void Control::barrier(const Idle& idle) const {
  if (!exchange(ConstBytes(), idle).empty()) throw std::runtime_error("the two processes are out of step");
}

}  // namespace bench
