#pragma once

#include <rdma/fi_errno.h>
#include <sys/types.h>

#include <stdexcept>
#include <string>

namespace bench {

[[noreturn, gnu::cold]] inline void throw_fabric_error(ssize_t result, const char* call) {
  throw std::runtime_error(std::string(call) + ": " + fi_strerror(static_cast<int>(-result)));
}

/// Throws if a libfabric call failed.
inline void check_fabric(ssize_t result, const char* call) {
  if (result < 0) throw_fabric_error(result, call);
}

}  // namespace bench
