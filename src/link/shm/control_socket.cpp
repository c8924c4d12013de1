#include "link/shm/control_socket.hpp"

#include <fmt/format.h>
#include <sys/socket.h>

#include "base/bytes.hpp"

namespace sennit::detail::shm {
namespace {

/// The name is built on the stack, so a retry allocates nothing.
int with_socket_name(const Fd& socket, const Incarnation& incarnation,
                     int (*call)(const Fd&, std::string_view)) {
  fmt::memory_buffer name;
  fmt::format_to(fmt::appender(name), "sennit/");
  append_socket_name(name, incarnation);
  return call(socket, {name.data(), name.size()});
}

/// A message with room for one descriptor.
struct FileMessage {
  explicit FileMessage(ControlHeader& header) : body{&header, sizeof header} {
    message.msg_iov = &body;
    message.msg_iovlen = 1;
    message.msg_control = control.data();
    message.msg_controllen = CMSG_LEN(sizeof(int));
  }

  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  iovec body;
  msghdr message{};
};

}  // namespace

void append_socket_name(fmt::memory_buffer& name, const Incarnation& endpoint) {
  for (const std::byte each : digest(bytes_of(endpoint)))
    fmt::format_to(fmt::appender(name), "{:02x}", std::to_integer<unsigned>(each));
}

Result<Fd> open_socket() { return open_unix_socket(SOCK_SEQPACKET); }

int bind_to(const Fd& socket, const Incarnation& self) { return with_socket_name(socket, self, bind_name); }

int connect_to(const Fd& socket, const Incarnation& peer) {
  return with_socket_name(socket, peer, connect_name);
}

int pass_file(const Fd& socket, ControlHeader header, const Fd& file) {
  FileMessage wrapped(header);
  cmsghdr* rights = CMSG_FIRSTHDR(&wrapped.message);
  *rights = {.cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
  store(reinterpret_cast<std::byte*>(CMSG_DATA(rights)), file.get());
  return sendmsg(socket.get(), &wrapped.message, MSG_NOSIGNAL) >= 0 ? 0 : errno;
}

bool send_header(const Fd& socket, const ControlHeader& header) {
  return send(socket.get(), &header, sizeof header, MSG_NOSIGNAL) >= 0;
}

Peeked peek_message(const Fd& socket) {
  for (int skipped = 0; skipped < 64; ++skipped) {
    Peeked message;
    FileMessage wrapped(message.header);
    const ssize_t size = recvmsg(socket.get(), &wrapped.message, MSG_PEEK | MSG_CMSG_CLOEXEC);
    // A peer that closes with doorbells unread causes one ECONNRESET, ahead of what it had sent.
    if (size < 0 && (errno == ECONNRESET || errno == EINTR)) continue;
    if (size < 0) return {errno == EAGAIN ? Peeked::Kind::nothing : Peeked::Kind::later};
    if (size == 0) return {Peeked::Kind::end};
    bool has_file = (wrapped.message.msg_flags & MSG_CTRUNC) != 0;
    if (const cmsghdr* rights = CMSG_FIRSTHDR(&wrapped.message);
        rights != nullptr && rights->cmsg_type == SCM_RIGHTS) {
      has_file = true;
      message.file = Fd(load<int>(reinterpret_cast<const std::byte*>(CMSG_DATA(rights))));
    }
    if (size == sizeof(ControlHeader)) {
      message.kind = has_file && !message.file ? Peeked::Kind::later : Peeked::Kind::file;
      return message;
    }
    if (!consume_message(socket)) return {Peeked::Kind::later};
  }
  return {};
}

bool consume_message(const Fd& socket) {
  char first = 0;
  while (recv(socket.get(), &first, 1, 0) < 0) {
    if (errno != ECONNRESET && errno != EINTR) return false;
  }
  return true;
}

void Doorbell::ring(const Fd& socket) noexcept {
  const char byte = 0;
  owed_ = send(socket.get(), &byte, 1, MSG_NOSIGNAL) < 0;
  unsettled_ |= owed_;
}

}  // namespace sennit::detail::shm
