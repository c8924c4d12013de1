#include "network/relay.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <filesystem>

namespace sennit::test {
namespace {

sockaddr_in loopback(std::uint16_t port) {
  return {
      .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}, .sin_zero = {}};
}

}  // namespace

struct Relay::Pair {
  Pair(std::size_t its_number, int client, int backend) : number(its_number), sockets{client, backend} {
    for (const int on = 1; const int socket : sockets)
      setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  }
  Pair(const Pair&) = delete;
  Pair& operator=(const Pair&) = delete;
  ~Pair() {
    const linger abrupt{then == Then::reset ? 1 : 0, 0};
    for (const int socket : sockets) {
      setsockopt(socket, SOL_SOCKET, SO_LINGER, &abrupt, sizeof abrupt);
      close(socket);
    }
  }

  std::size_t number;
  std::array<int, 2> sockets;
  std::array<std::size_t, 2> passed{};
  std::array<Buffer, 2> waiting;
  Then then = Then::go_on;
};

Relay::Relay(const std::vector<std::string>& backends, Filter filter)
    : filter_(std::move(filter)), listener_(socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)) {
  for (const std::string& each : backends)
    backends_.push_back(static_cast<std::uint16_t>(std::stoi(each.substr(each.rfind(':') + 1))));
  sockaddr_in address = loopback(0);
  socklen_t size = sizeof address;
  auto* any = reinterpret_cast<sockaddr*>(&address);
  if (bind(listener_, any, size) != 0 || listen(listener_, 64) != 0 ||
      getsockname(listener_, any, &size) != 0)
    throw std::runtime_error("the relay cannot listen");
  port_ = ntohs(address.sin_port);
  thread_ = std::thread([this] { run(); });
}

Relay::~Relay() {
  stopping_ = true;
  thread_.join();
  close(listener_);
}

Address Relay::port() const { return Address::resolve("127.0.0.1:" + std::to_string(port_)).value(); }

Address Relay::in_front_of(const Endpoint& endpoint) const {
  const Address real = endpoint.address();
  Buffer bytes(real.bytes().begin(), real.bytes().end());
  std::memcpy(&bytes[2], &port_, sizeof port_);  // See docs/wire.md.
  return Address::from_bytes(bytes).value();
}

Buffer Relay::capture() {
  const std::lock_guard lock(mutex_);
  return capture_;
}

/// False when the pair is to end.
bool Relay::pass(Pair& pair, std::size_t from) {
  Buffer& bytes = pair.waiting[from];
  if (bytes.empty()) {
    bytes.resize(64 << 10);
    const ssize_t size = recv(pair.sockets[from], bytes.data(), bytes.size(), MSG_DONTWAIT);
    const int error = errno;
    bytes.resize(static_cast<std::size_t>(std::max<ssize_t>(size, 0)));
    if (size < 0 && error != EAGAIN) pair.then = Then::reset;
    if (size <= 0) return size < 0 && error == EAGAIN;
    const std::size_t offset = std::exchange(pair.passed[from], pair.passed[from] + bytes.size());
    if (filter_) pair.then = filter_({pair.number, from == 0, offset, bytes});
    const std::lock_guard lock(mutex_);
    if (capture_.size() < 16 << 20) capture_.insert(capture_.end(), bytes.begin(), bytes.end());
  }
  const ssize_t sent = send(pair.sockets[1 - from], bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  if (sent < 0 && errno != EAGAIN) bytes.clear();  // Its reading will end.
  bytes.erase(bytes.begin(), bytes.begin() + std::max<ssize_t>(sent, 0));
  return pair.then == Then::go_on;
}

void Relay::run() {
  for (std::list<Pair> pairs; !stopping_;) {
    std::vector<pollfd> watched{{listener_, POLLIN, 0}};
    for (const Pair& pair : pairs) {
      for (std::size_t side = 0; side < 2; ++side)
        watched.push_back(pair.waiting[side].empty() ? pollfd{pair.sockets[side], POLLIN, 0}
                                                     : pollfd{pair.sockets[1 - side], POLLOUT, 0});
    }
    poll(watched.data(), watched.size(), 2);
    if (const int client = accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC); client >= 0) {
      const sockaddr_in address = loopback(backends_[accepted_ % backends_.size()]);
      const Pair& pair =
          pairs.emplace_back(accepted_++, client, socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
      if (connect(pair.sockets[1], reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0)
        pairs.pop_back();
    }
    pairs.remove_if([&](Pair& pair) { return !pass(pair, 0) || !pass(pair, 1); });
  }
}

int for_each_connection(const std::function<bool(int)>& action) {
  int count = 0;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    const int fd = std::stoi(entry.path().filename());
    tcp_info info{};
    socklen_t size = sizeof info;
    if (getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &size) == 0 && info.tcpi_state == TCP_ESTABLISHED &&
        action(fd))
      ++count;
  }
  return count;
}

int reset_connections() {
  const sockaddr nowhere{.sa_family = AF_UNSPEC, .sa_data = {}};
  // TSan takes the C library's connect() for the making of a descriptor, which races with its use.
  return for_each_connection([&](int fd) { return syscall(SYS_connect, fd, &nowhere, sizeof nowhere) == 0; });
}

RailState rail_totals(const Endpoint& endpoint) {
  RailState total;
  for (const Snapshot snapshot = endpoint.snapshot().value(); const PeerState& peer : snapshot.peers) {
    for (const RailState& rail : peer.rails) {
      total.bytes_sent += rail.bytes_sent;
      total.bytes_repeated += rail.bytes_repeated;
      total.resumes += rail.resumes;
      total.stalls += rail.stalls;
    }
  }
  return total;
}

}  // namespace sennit::test
