#pragma once

#include <cerrno>
#include <cstdio>
#include <exception>
#include <system_error>

namespace bench {

/// Returns a system call's result, or throws its errno.
template <typename Result>
Result check_system(Result result, const char* call) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), call);
  return result;
}

/// Returns the exit status that `body` returns, or prints what it threw and returns 1.
template <typename Body>
int exit_status_of(const Body& body) noexcept {
  try {
    return body();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s: %s\n", program_invocation_short_name, error.what());
    return 1;
  }
}

}  // namespace bench
