#include "run/witness.hpp"

#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cstring>
#include <random>

#include "support/error.hpp"

namespace cli {

namespace {

/// Empty, with errno set, on failure.
bench::Fd listen_at(std::string_view name) {
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) +
                                           name.copy(address.sun_path, sizeof address.sun_path));
  bench::Fd made(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  return bind(made.get(), reinterpret_cast<const sockaddr*>(&address), size) == 0 ? std::move(made)
                                                                                  : bench::Fd(-1);
}

std::string choose_path() {
  constexpr std::size_t longest_directory = 72;  // A socket's path has at most 107 bytes.
  std::string_view directory = "/tmp";
  for (const char* variable : {"TMPDIR", "SENNIT_RUN_DIR"}) {
    const char* value = std::getenv(variable);
    if (value != nullptr && *value == '/' && std::strlen(value) <= longest_directory) directory = value;
  }
  std::random_device random;
  return fmt::format("{}/sennit-witness-{:08x}{:08x}", directory, random(), random());
}

}  // namespace

Witness::Witness() : path_(choose_path()), by_name_(listen_at('\0' + path_)), by_path_(listen_at(path_)) {
  if (by_name_.get() < 0 && by_path_.get() < 0) bench::check_system(-1, "bind");
  setenv("SENNIT_WITNESS", path_.c_str(), 1);
}

Witness::~Witness() { unlink(path_.c_str()); }

bool Witness::saw_use() const {
  char byte = 0;
  return recv(by_name_.get(), &byte, 1, MSG_DONTWAIT | MSG_PEEK) > 0 ||
         recv(by_path_.get(), &byte, 1, MSG_DONTWAIT | MSG_PEEK) > 0;
}

}  // namespace cli
