#include "link/shm/cma.hpp"

#include <poll.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include <algorithm>
#include <array>
#include <csignal>

namespace sennit::detail::shm {
namespace {

constexpr std::size_t longest_read = 1 << 30;  // One call moves less than 2 GiB.

#ifdef SYS_pidfd_open
constexpr long pidfd_open_call = SYS_pidfd_open;
#else
constexpr long pidfd_open_call = 434;  // Headers before Linux 5.3 lack it.
#endif

iovec remote(std::uint64_t address, std::size_t size) {
  return {reinterpret_cast<void*>(address), size};  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace

Fd watch_process(pid_t pid) { return Fd(static_cast<int>(syscall(pidfd_open_call, pid, 0))); }

bool has_ended(pid_t pid) {
  const Fd process = watch_process(pid);
  // This takes a process for alive until its parent has waited for it.
  if (!process) return kill(pid, 0) != 0 && errno == ESRCH;
  pollfd end{process.get(), POLLIN, 0};
  return poll(&end, 1, 0) > 0;
}

CmaResult cma_read(pid_t pid, const RemoteBuffer& from, std::uint64_t offset, MutableBytes into) {
  do {
    // The guard is random, and is cleared before the buffer is released. The kernel reads it after the bytes,
    // so a match shows that the pid was not reused and that the bytes were the message's.
    const std::size_t size = std::min(into.size(), longest_read);
    std::uint64_t guard = 0;
    const std::array<iovec, 2> here{{{into.data(), size}, {&guard, sizeof guard}}};
    const std::array there{remote(from.address + offset, size), remote(from.guard_address, sizeof guard)};
    const ssize_t moved = process_vm_readv(pid, here.data(), here.size(), there.data(), there.size(), 0);
    if (moved < 0 && (errno == EPERM || errno == EACCES || errno == ENOSYS)) return CmaResult::denied;
    if (moved != static_cast<ssize_t>(size + sizeof guard) || guard != from.guard) return CmaResult::stale;
    offset += size;
    into = into.subspan(size);
  } while (!into.empty());
  return CmaResult::done;
}

}  // namespace sennit::detail::shm
