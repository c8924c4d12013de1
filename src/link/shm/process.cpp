#include "link/shm/process.hpp"

#include <sys/syscall.h>
#include <sys/uio.h>

#include <atomic>

namespace sennit::detail::shm {
namespace {

/// Returns 0 or errno.
int read_memory(pid_t pid, std::uint64_t address, MutableBytes into) {
  while (!into.empty()) {  // One call moves less than 2 GiB.
    const iovec local{into.data(), into.size()};
    const iovec remote{reinterpret_cast<void*>(address), into.size()};  // NOLINT(performance-no-int-to-ptr)
    const ssize_t moved = process_vm_readv(pid, &local, 1, &remote, 1, 0);
    if (moved <= 0) return moved < 0 ? errno : EFAULT;
    address += static_cast<std::size_t>(moved);
    into = into.subspan(static_cast<std::size_t>(moved));
  }
  return 0;
}

}  // namespace

Fd watch_process(pid_t pid) { return Fd(static_cast<int>(syscall(SYS_pidfd_open, pid, 0))); }

Pull pull_from(pid_t pid, const RemoteBuffer& from, std::uint64_t offset, MutableBytes into) {
  int error = read_memory(pid, from.address + offset, into);
  // The guard is random and falls before the buffer is released. If it still stands after the copy, then
  // the pid was not reused and the bytes were the message's.
  std::atomic_thread_fence(std::memory_order_acquire);
  std::uint64_t guard = 0;
  if (error == 0) error = read_memory(pid, from.guard_address, std::as_writable_bytes(std::span(&guard, 1)));
  if (error == EPERM || error == EACCES || error == ENOSYS) return Pull::denied;
  return error == 0 && guard == from.guard ? Pull::done : Pull::stale;
}

}  // namespace sennit::detail::shm
