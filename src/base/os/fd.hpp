#pragma once

#include <unistd.h>

#include <cerrno>
#include <string_view>
#include <utility>

#include "sennit/status.hpp"

namespace sennit::detail {

/// Owns a file descriptor, which a forked child does not keep: there it would hide this process's death.
///
/// It is never 0, 1 or 2, where a program that has closed one of those would still read or print.
class Fd {
 public:
  Fd() = default;
  /// The number may change. If there is no other to be had, the file is closed and errno says why.
  explicit Fd(int fd);
  Fd(Fd&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Fd& operator=(Fd&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Fd();

  [[nodiscard]] int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_ = -1;
};

/// Hold one while opening a descriptor, so that one stays free: passing a ring needs it for a moment.
Fd spare_descriptor();

/// How many more descriptors could be opened, up to `most`.
int count_free_descriptors(int most);

/// Whether the failed system call is worth repeating later.
constexpr bool is_transient(int error) {
  return error == EINTR || error == EAGAIN || error == ENOMEM || error == ENOBUFS;
}

/// A `no_resources` status that says what was being done, what the system answered, and any known cure.
Status system_failure(std::string_view doing, int error = errno);

}  // namespace sennit::detail
