#pragma once

// Watching a local process, and reading its memory by Cross Memory Attach.

#include <sys/types.h>

#include "base/os/fd.hpp"
#include "link/link.hpp"

namespace sennit::detail::shm {

/// A descriptor that is readable once the process has ended. A socket cannot always tell, since a child
/// of a raw clone keeps it open. Empty, with errno set, on failure: ESRCH if the process has ended already.
Fd watch_process(pid_t pid);
/// The same without keeping a descriptor.
bool has_ended(pid_t pid);

enum class CmaResult : std::uint8_t {
  done,
  stale,   ///< The process or its buffer has gone.
  denied,  ///< By Yama, seccomp or the like.
};

CmaResult cma_read(pid_t pid, const RemoteBuffer& from, std::uint64_t offset, MutableBytes into);

}  // namespace sennit::detail::shm
