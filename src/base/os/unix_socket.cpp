#include "base/os/unix_socket.hpp"

#include <sys/socket.h>
#include <sys/un.h>

#include <cstddef>

namespace sennit::detail {
namespace {

template <typename Call>
int with_name(const Fd& socket, std::string_view name, bool abstract, Call call) {
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  const std::size_t size = offsetof(sockaddr_un, sun_path) + 1 +
                           name.copy(&address.sun_path[abstract ? 1 : 0], sizeof address.sun_path - 1);
  return call(socket.get(), reinterpret_cast<const sockaddr*>(&address), static_cast<socklen_t>(size)) == 0
             ? 0
             : errno;
}

}  // namespace

Result<Fd> open_unix_socket(int type) {
  Fd result(socket(AF_UNIX, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!result) return system_failure("create a Unix socket");
  return result;
}

int bind_name(const Fd& socket, std::string_view name) { return with_name(socket, name, true, ::bind); }

int connect_name(const Fd& socket, std::string_view name) { return with_name(socket, name, true, ::connect); }

int bind_path(const Fd& socket, std::string_view path) { return with_name(socket, path, false, ::bind); }

int connect_path(const Fd& socket, std::string_view path) {
  return with_name(socket, path, false, ::connect);
}

Result<pid_t> trusted_process(const Fd& socket) {
  ucred who{};
  socklen_t size = sizeof who;
  if (getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &who, &size) != 0)
    return is_transient(errno) ? Errc::no_resources : Errc::access_denied;
  if (who.uid != geteuid()) return Errc::access_denied;
  return who.pid;
}

}  // namespace sennit::detail
