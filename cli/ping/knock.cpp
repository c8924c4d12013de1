#include "ping/knock.hpp"

#include <ifaddrs.h>
#include <linux/sockios.h>
#include <netdb.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <memory>

#include "support/error.hpp"
#include "support/fd.hpp"

namespace cli {
namespace {

/// In numbers, and without a scope, as Sennit writes it.
std::string ip_of(const sockaddr& address, socklen_t size) {
  std::array<char, NI_MAXHOST> text{};
  getnameinfo(&address, size, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST);
  const std::string ip = text.data();
  return ip.substr(0, ip.find('%'));
}

std::string end_of(const bench::Fd& socket, int (*which)(int, sockaddr*, socklen_t*)) {
  sockaddr_storage address{};
  socklen_t size = sizeof address;
  which(socket.get(), reinterpret_cast<sockaddr*>(&address), &size);
  return ip_of(reinterpret_cast<sockaddr&>(address), size);
}

/// The other host acknowledges what reaches it, or resets the connection, whatever its program does.
bool drops_large_packets(const bench::Fd& door, sennit::Duration timeout) {
  const std::array<char, 16 << 10> bytes{};
  const ssize_t sent = send(door.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
  for (const auto end = std::chrono::steady_clock::now() + timeout; std::chrono::steady_clock::now() < end;) {
    pollfd reset{door.get(), 0, 0};
    int unacknowledged = 0;
    if (poll(&reset, 1, 10) > 0 || ioctl(door.get(), SIOCOUTQ, &unacknowledged) != 0 || unacknowledged < sent)
      return false;
  }
  return sent > 0;
}

Knock knock_at(const addrinfo& address, sennit::Duration timeout, bool with_large_packets) {
  const bench::Fd door(socket(address.ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const auto micros = std::chrono::duration_cast<std::chrono::microseconds>(timeout).count();
  const timeval limit{micros / 1'000'000, micros % 1'000'000};
  if (door.get() < 0 || setsockopt(door.get(), SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit) != 0 ||
      connect(door.get(), address.ai_addr, address.ai_addrlen) != 0)
    return {errno == EINPROGRESS ? ETIMEDOUT : errno};
  return {0, end_of(door, getsockname), end_of(door, getpeername),
          with_large_packets && drops_large_packets(door, timeout)};
}

}  // namespace

bool is_own_ip(const std::string& ip) {
  ifaddrs* first = nullptr;
  bench::check_system(getifaddrs(&first), "getifaddrs");
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(first, freeifaddrs);
  for (const ifaddrs* each = first; each != nullptr; each = each->ifa_next) {
    if (each->ifa_addr != nullptr && ip_of(*each->ifa_addr, sizeof(sockaddr_in6)) == ip) return true;
  }
  return ip.starts_with("127.");
}

std::string host_of(const std::string& place) {
  const std::string host = place.substr(0, place.rfind(':'));
  return host.starts_with('[') ? host.substr(1, host.size() - 2) : host;
}

std::string port_of(const std::string& place) { return place.substr(place.rfind(':') + 1); }

bool has_port(const std::string& location) { return location.find(':') != std::string::npos; }

std::string offered_ip(const std::string& location) {
  return has_port(location) && !location.starts_with("localhost:") ? host_of(location) : "";
}

Knock knock(const std::string& place, sennit::Duration timeout, bool with_large_packets) {
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* first = nullptr;
  const std::string host = host_of(place);
  if (getaddrinfo(host.empty() ? "127.0.0.1" : host.c_str(), port_of(place).c_str(), &hints, &first) != 0)
    return {EHOSTUNREACH};
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(first, freeaddrinfo);
  Knock result = knock_at(*first, timeout, with_large_packets);
  for (const addrinfo* next = first->ai_next; next != nullptr && result.error != 0; next = next->ai_next) {
    if (Knock other = knock_at(*next, timeout, with_large_packets); other.error == 0)
      result = std::move(other);
  }
  return result;
}

}  // namespace cli
