#include "link/shm/doorway.hpp"

#include <fmt/format.h>
#include <sys/socket.h>

#include "base/bytes.hpp"

namespace sennit::detail::shm {
namespace {

/// The buffer holds the name in itself, so retrying a call allocates nothing.
int at_door(const Fd& socket, const Incarnation& incarnation, int (*call)(const Fd&, std::string_view)) {
  fmt::memory_buffer name;
  fmt::format_to(fmt::appender(name), "sennit/");
  for (const std::byte each : digest(bytes_of(incarnation)))
    fmt::format_to(fmt::appender(name), "{:02x}", std::to_integer<unsigned>(each));
  return call(socket, {name.data(), name.size()});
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

Result<Fd> open_socket() { return open_unix_socket(SOCK_SEQPACKET); }

int bind_to(const Fd& socket, const Incarnation& self) { return at_door(socket, self, bind_name); }

int connect_to(const Fd& socket, const Incarnation& peer) { return at_door(socket, peer, connect_name); }

int pass_file(const Fd& socket, Note note, const Fd& file) {
  Parcel parcel(note);
  cmsghdr* rights = CMSG_FIRSTHDR(&parcel.header);
  *rights = {.cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
  store(reinterpret_cast<std::byte*>(CMSG_DATA(rights)), file.get());
  return sendmsg(socket.get(), &parcel.header, MSG_NOSIGNAL) >= 0 ? 0 : errno;
}

bool pass_note(const Fd& socket, const Note& note) {
  return send(socket.get(), &note, sizeof note, MSG_NOSIGNAL) >= 0;
}

Knock peek_knock(const Fd& socket) {
  for (int bells = 0; bells < 64; ++bells) {
    Knock knock;
    Parcel parcel(knock.note);
    const ssize_t size = recvmsg(socket.get(), &parcel.header, MSG_PEEK | MSG_CMSG_CLOEXEC);
    // A peer that closes with bells unread causes one ECONNRESET, ahead of what it had sent.
    if (size < 0 && (errno == ECONNRESET || errno == EINTR)) continue;
    if (size < 0) return {errno == EAGAIN ? Knock::Kind::nothing : Knock::Kind::later};
    if (size == 0) return {Knock::Kind::end};
    bool has_file = (parcel.header.msg_flags & MSG_CTRUNC) != 0;
    if (const cmsghdr* rights = CMSG_FIRSTHDR(&parcel.header);
        rights != nullptr && rights->cmsg_type == SCM_RIGHTS) {
      has_file = true;
      knock.file = Fd(load<int>(reinterpret_cast<const std::byte*>(CMSG_DATA(rights))));
    }
    if (size == sizeof(Note)) {
      knock.kind = has_file && !knock.file ? Knock::Kind::later : Knock::Kind::file;
      return knock;
    }
    if (!take_knock(socket)) return {Knock::Kind::later};
  }
  return {};
}

bool take_knock(const Fd& socket) {
  char first = 0;
  while (recv(socket.get(), &first, 1, 0) < 0) {
    if (errno != ECONNRESET && errno != EINTR) return false;
  }
  return true;
}

void Bell::ring(const Fd& socket) noexcept {
  const char bell = 0;
  owed_ = send(socket.get(), &bell, 1, MSG_NOSIGNAL) < 0;
  unsettled_ |= owed_;
}

}  // namespace sennit::detail::shm
