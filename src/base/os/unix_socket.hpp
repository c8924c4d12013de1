#pragma once

// Unix sockets. One with an abstract name leaves no file behind, and reaches only its own network namespace.

#include <sys/types.h>

#include "base/os/fd.hpp"

namespace sennit::detail {

/// Non-blocking.
Result<Fd> open_unix_socket(int type);
/// These return 0 or errno.
int bind_name(const Fd& socket, std::string_view name);
int connect_name(const Fd& socket, std::string_view name);
int bind_path(const Fd& socket, std::string_view path);
int connect_path(const Fd& socket, std::string_view path);

/// The process at the other end (0 if it is in another pid namespace). Else `access_denied` if it is another
/// user's, or `no_resources` if the kernel has not said.
Result<pid_t> trusted_process(const Fd& socket);

}  // namespace sennit::detail
