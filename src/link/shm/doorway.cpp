#include "link/shm/doorway.hpp"

#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cstddef>

#include "base/bytes.hpp"

namespace sennit::detail::shm {
namespace {

template <typename Call>
int with_name(const Fd& socket, const Incarnation& incarnation, Call call) {
  sockaddr_un name{.sun_family = AF_UNIX, .sun_path = {}};
  const Digest hidden = digest(bytes_of(incarnation));
  const char* end = fmt::format_to(&name.sun_path[1], "sennit/{:02x}", fmt::join(hidden, ""));
  const auto size = static_cast<socklen_t>(end - reinterpret_cast<const char*>(&name));
  return call(socket.get(), reinterpret_cast<const sockaddr*>(&name), size) == 0 ? 0 : errno;
}

/// A note with room for one descriptor.
struct Parcel {
  explicit Parcel(Note& note) : body{&note, sizeof note} {
    header.msg_iov = &body;
    header.msg_iovlen = 1;
    header.msg_control = control.data();
    header.msg_controllen = CMSG_LEN(sizeof(int));
  }

  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  iovec body;
  msghdr header{};
};

}  // namespace

Result<Fd> open_socket() {
  Fd result(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!result) return system_failure("create a Unix socket");
  return result;
}

int bind_to(const Fd& socket, const Incarnation& self) { return with_name(socket, self, ::bind); }

int connect_to(const Fd& socket, const Incarnation& peer) { return with_name(socket, peer, ::connect); }

std::optional<pid_t> trusted_process(const Fd& socket) {
  ucred who{};
  socklen_t size = sizeof who;
  if (getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &who, &size) != 0 || who.uid != geteuid()) {
    return std::nullopt;
  }
  return who.pid;
}

int pass_file(const Fd& socket, Note note, const Fd& file) {
  Parcel parcel(note);
  cmsghdr* rights = CMSG_FIRSTHDR(&parcel.header);
  *rights = {.cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
  store(reinterpret_cast<std::byte*>(CMSG_DATA(rights)), file.get());
  return sendmsg(socket.get(), &parcel.header, MSG_NOSIGNAL) >= 0 ? 0 : errno;
}

Knock peek_knock(const Fd& socket) {
  for (int bells = 0; bells < 64; ++bells) {
    Knock knock;
    Parcel parcel(knock.note);
    const ssize_t size = recvmsg(socket.get(), &parcel.header, MSG_PEEK | MSG_CMSG_CLOEXEC);
    // A peer that closes with bells unread causes one ECONNRESET, ahead of what it had sent.
    if (size < 0 && (errno == ECONNRESET || errno == EINTR)) continue;
    if (size <= 0) return {size < 0 && errno == EAGAIN ? Knock::Kind::nothing : Knock::Kind::end};
    if (const cmsghdr* rights = CMSG_FIRSTHDR(&parcel.header);
        rights != nullptr && rights->cmsg_type == SCM_RIGHTS) {
      knock.file = Fd(load<int>(reinterpret_cast<const std::byte*>(CMSG_DATA(rights))));
    }
    if (size == sizeof(Note)) {
      const bool dropped = !knock.file && (parcel.header.msg_flags & MSG_CTRUNC) != 0;
      knock.kind = dropped ? Knock::Kind::no_room : Knock::Kind::file;
      return knock;
    }
    take_knock(socket);
  }
  return {};
}

void take_knock(const Fd& socket) {
  char first = 0;
  while (recv(socket.get(), &first, 1, 0) < 0 && (errno == ECONNRESET || errno == EINTR)) {
  }
}

void ring_bell(const Fd& socket) noexcept {
  // If this fails, either a bell is waiting already or the peer has gone.
  const char bell = 0;
  send(socket.get(), &bell, 1, MSG_NOSIGNAL);
}

}  // namespace sennit::detail::shm
