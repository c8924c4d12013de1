#include "link/shm/ring_memory.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <bit>

namespace sennit::detail::shm {
namespace {

constexpr std::size_t max_capacity = 64 << 20;

std::size_t page_size() { return static_cast<std::size_t>(sysconf(_SC_PAGESIZE)); }

}  // namespace

Result<Fd> RingMemory::create(std::size_t capacity) {
  Fd file(memfd_create("sennit-ring", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!file) return system_failure("create shared memory");
  const auto size = static_cast<off_t>(page_size() + std::max(capacity, page_size()));
  if (TEMP_FAILURE_RETRY(fallocate(file.get(), 0, 0, size)) != 0 ||
      fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
    return system_failure("allocate shared memory");
  }
  return file;
}

Result<RingMemory> RingMemory::map(const Fd& file) {
  const std::size_t page = page_size();
  const int seals = fcntl(file.get(), F_GET_SEALS);
  struct stat status {};
  const std::size_t capacity =
      fstat(file.get(), &status) == 0 ? static_cast<std::size_t>(status.st_size) - page : 0;
  if (seals < 0 || (seals & F_SEAL_SHRINK) == 0 || !std::has_single_bit(capacity) || capacity < page ||
      capacity > max_capacity) {
    return Status(Errc::protocol_error, "it passed a file that is not a ring");
  }

  void* space = mmap(nullptr, page + 2 * capacity, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (space == MAP_FAILED) return system_failure("map shared memory");
  RingMemory memory(static_cast<std::byte*>(space), page, capacity);
  const auto place = [&](void* at, std::size_t size, std::size_t offset) {
    return mmap(at, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED | MAP_POPULATE, file.get(),
                static_cast<off_t>(offset)) != MAP_FAILED;
  };
  if (!place(space, page + capacity, 0) || !place(memory.records() + capacity, capacity, page)) {
    return system_failure("map shared memory");
  }
  return memory;
}

void RingMemory::Unmap::operator()(std::byte* mapping) const { munmap(mapping, size); }

}  // namespace sennit::detail::shm
