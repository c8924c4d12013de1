#include "link/net/peer_user.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <bit>
#include <cstring>
#include <fstream>
#include <sstream>

#include "link/net/socket.hpp"

namespace sennit::detail::net {
namespace {

struct End {
  Ip ip;
  std::uint16_t port = 0;  ///< In network order.
};

struct Owner {
  uid_t user = 0;
  std::uint64_t inode = 0;  ///< 0 once the socket has been closed, when it shows as root's.
};

std::optional<End> end_of(const Fd& socket, int (*which)(int, sockaddr*, socklen_t*)) {
  sockaddr_in6 address{};  // The port of an IPv4 address lies in the same place.
  socklen_t size = sizeof address;
  auto* const any = reinterpret_cast<sockaddr*>(&address);
  if (which(socket.get(), any, &size) != 0) return std::nullopt;
  return End{Ip::of(*any), address.sin6_port};
}

/// Of the socket at `from` that is connected to `to`. Nothing, with errno set, on failure.
std::optional<Owner> ask_sock_diag(const End& from, const End& to) {
  struct {
    nlmsghdr header;
    inet_diag_req_v2 body;
  } request{};
  request.header.nlmsg_len = sizeof request;
  request.header.nlmsg_type = SOCK_DIAG_BY_FAMILY;
  request.header.nlmsg_flags = NLM_F_REQUEST;
  // The kernel takes mapped addresses, and finds a socket of either family by them.
  request.body.sdiag_family = AF_INET6;
  request.body.sdiag_protocol = IPPROTO_TCP;
  inet_diag_sockid& id = request.body.id;
  id.idiag_sport = from.port;
  id.idiag_dport = to.port;
  std::memcpy(id.idiag_src, from.ip.octets.data(), sizeof id.idiag_src);
  std::memcpy(id.idiag_dst, to.ip.octets.data(), sizeof id.idiag_dst);
  id.idiag_cookie[0] = id.idiag_cookie[1] = INET_DIAG_NOCOOKIE;

  struct {
    nlmsghdr header;
    inet_diag_msg body;
  } reply{};
  // The kernel has replied by the time that the request has been sent.
  const Fd kernel(socket(AF_NETLINK, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_SOCK_DIAG));
  if (!kernel || send(kernel.get(), &request, sizeof request, 0) < 0 ||
      recv(kernel.get(), &reply, sizeof reply, 0) < 0)
    return std::nullopt;
  // Where there is no such connection, it gives any socket that listens at `from`.
  if (reply.header.nlmsg_type == SOCK_DIAG_BY_FAMILY && reply.body.id.idiag_dport == to.port)
    return Owner{reply.body.idiag_uid, reply.body.idiag_inode};
  errno = ENOENT;
  return std::nullopt;
}

/// As /proc/net/tcp or tcp6 writes it.
std::string proc_text(const End& end, bool v4) {
  const auto words = std::bit_cast<std::array<std::uint32_t, 4>>(end.ip.octets);
  return fmt::format("{:08X}:{:04X}", fmt::join(std::span(words).last(v4 ? 1 : 4), ""), ntohs(end.port));
}

/// The slow fallback for gVisor and other kernels without sock_diag.
std::optional<Owner> read_proc(const End& from, const End& to) {
  for (const bool v4 : {true, false}) {
    if (v4 && !from.ip.is_v4()) continue;
    std::ifstream table(v4 ? "/proc/net/tcp" : "/proc/net/tcp6");
    if (!table) return std::nullopt;
    const std::string ends = fmt::format(": {} {} ", proc_text(from, v4), proc_text(to, v4));
    for (std::string line; std::getline(table, line);) {
      const std::size_t at = line.find(ends);
      if (at == std::string::npos) continue;
      std::istringstream fields(line.substr(at + ends.size()));
      std::string other;
      Owner owner;
      if (fields >> other >> other >> other >> other >> owner.user >> other >> owner.inode) return owner;
    }
  }
  errno = ENOENT;
  return std::nullopt;
}

/// In a user namespace, all the users that it does not map show as one, which is usually `nobody`.
bool stands_for_many(uid_t user) {
  uid_t overflow = 0;
  if (!(std::ifstream("/proc/sys/kernel/overflowuid") >> overflow)) overflow = 65534;
  if (user != overflow) return false;
  std::uint64_t first = 0;
  std::uint64_t mapped = 0;
  std::ifstream("/proc/self/uid_map") >> first >> first >> mapped;
  return mapped != UINT32_MAX;
}

}  // namespace

PeerUser user_of_peer(const Fd& socket) {
  const auto short_of_something = [] { return is_transient(errno) || errno == EMFILE || errno == ENFILE; };
  const std::optional<End> here = end_of(socket, getsockname);
  const std::optional<End> there = end_of(socket, getpeername);
  if (!here || !there) return PeerUser::ask_again;
  std::optional<Owner> owner = ask_sock_diag(*there, *here);
  if (!owner && !short_of_something()) owner = read_proc(*there, *here);
  if (!owner) return short_of_something() ? PeerUser::ask_again : PeerUser::other;
  return owner->inode != 0 && owner->user == geteuid() && !stands_for_many(owner->user) ? PeerUser::same
                                                                                        : PeerUser::other;
}

}  // namespace sennit::detail::net
