#include "run/witness.hpp"

#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <random>

#include "support/error.hpp"

namespace cli {

Witness::Witness() : socket_(bench::check_system(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0), "socket")) {
  std::random_device random;
  const std::string token = fmt::format("{:08x}{:08x}", random(), random());
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  const char* end = fmt::format_to(&address.sun_path[1], "sennit/witness/{}", token);
  const auto size = static_cast<socklen_t>(end - reinterpret_cast<const char*>(&address));
  bench::check_system(bind(socket_.get(), reinterpret_cast<const sockaddr*>(&address), size), "bind");
  setenv("SENNIT_WITNESS", token.c_str(), 1);
}

bool Witness::saw_use() const {
  char byte = 0;
  return recv(socket_.get(), &byte, 1, MSG_DONTWAIT | MSG_PEEK) > 0;
}

}  // namespace cli
