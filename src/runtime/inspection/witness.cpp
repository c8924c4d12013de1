#include "runtime/inspection/witness.hpp"

#include <sys/socket.h>

#include "base/os/unix_socket.hpp"

namespace sennit::detail {

void tell_witness(std::string_view name) noexcept {
  if (name.empty()) return;
  // If the listener's queue is full, it has been told already.
  const Fd witness(socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  // The abstract name reaches only its network namespace, and the path only those who share its directory.
  if (connect_name(witness, name) == 0 || connect_path(witness, name) == 0)
    send(witness.get(), "", 1, MSG_NOSIGNAL);
}

}  // namespace sennit::detail
