#include "runtime/inspection/inspect_socket.hpp"

#include <fmt/format.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include "base/clock.hpp"
#include "base/os/unix_socket.hpp"
#include "runtime/inspection/encoding.hpp"

namespace sennit::detail {
namespace {

constexpr int inspect_backlog = 16;
// Only a snapshot that outgrows the socket's buffer waits at all, and only for an asker that has stalled.
constexpr Duration asker_patience = 200ms;

void hand_out(const Fd& asker, Bytes bytes) {
  const Time deadline = SystemClock().now() + asker_patience;
  while (!bytes.empty()) {
    const ssize_t sent = send(asker.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    pollfd room{asker.get(), POLLOUT, 0};
    if (sent >= 0) {
      bytes = bytes.subspan(static_cast<std::size_t>(sent));
    } else if (const Duration left = deadline - SystemClock().now();
               !is_transient(errno) || left <= Duration::zero() ||
               poll(&room, 1, to_milliseconds(left)) == 0) {
      return;
    }
  }
}

}  // namespace

Status InspectSocket::open(std::uint64_t unique) {
  const Fd spare = spare_descriptor();
  Result<Fd> socket = open_unix_socket(SOCK_STREAM);
  if (!socket) return socket.status();
  // Edge-triggered, so that an asker who cannot be accepted does not keep the endpoint awake.
  if (bind_name(*socket, fmt::format("{}{:016x}", inspect_socket_prefix, unique)) != 0 ||
      listen(socket->get(), inspect_backlog) != 0 || !reactor_.watch(*socket, EPOLLIN | EPOLLET, *this))
    return system_failure("listen at a Unix socket");
  socket_ = std::move(*socket);
  return {};
}

void InspectSocket::on_ready(std::uint32_t /*events*/) try {
  std::vector<std::byte> answer;
  for (int served = 0; served <= inspect_backlog; ++served) {
    const Fd asker(accept4(socket_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (!asker && errno == EAGAIN) return;
    if (!asker || !trusted_process(asker)) continue;
    if (answer.empty()) answer = encode(take_snapshot_());
    hand_out(asker, answer);
  }
} catch (const std::bad_alloc&) {
  // The asker sees its connection end.
}

}  // namespace sennit::detail
