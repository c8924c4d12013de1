#include "base/os/shared_memory.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

namespace sennit::detail {
namespace {

constexpr int seal_future_write = 0x10;  // F_SEAL_FUTURE_WRITE, which older headers lack.

}  // namespace

std::size_t page_size() { return static_cast<std::size_t>(sysconf(_SC_PAGESIZE)); }

std::size_t physical_memory() { return static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES)) * page_size(); }

Result<Fd> create_shared_file(const char* name, std::size_t size, bool sparse) {
  // Passing the limit would raise SIGXFSZ.
  if (rlimit limit{}; getrlimit(RLIMIT_FSIZE, &limit) == 0 && size > limit.rlim_cur)
    return Status(Errc::no_resources, "cannot allocate shared memory past `ulimit -f`; raise that");
  Fd file(memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!file) return system_failure("create shared memory");
  const auto length = static_cast<off_t>(size);
  if (TEMP_FAILURE_RETRY(sparse ? ftruncate(file.get(), length) : fallocate(file.get(), 0, 0, length)) != 0 ||
      fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) != 0) {
    return system_failure("allocate shared memory");
  }
  return file;
}

bool seal_rights(const Fd& file, Rights rights) {
  return fcntl(file.get(), F_ADD_SEALS, F_SEAL_SEAL | (rights == Rights::read ? seal_future_write : 0)) == 0;
}

Result<SealedFile> examine(const Fd& file) {
  const int seals = fcntl(file.get(), F_GET_SEALS);
  struct stat status {};
  const bool answered = seals >= 0 && fstat(file.get(), &status) == 0;
  if (!answered && is_transient(errno)) return system_failure("examine shared memory");
  if (!answered || (seals & F_SEAL_SHRINK) == 0)
    return Status(Errc::protocol_error, "it passed a file of the wrong kind");
  return SealedFile{static_cast<std::size_t>(status.st_size),
                    (seals & seal_future_write) != 0 ? Rights::read : Rights::read_write};
}

Result<Mapping> Mapping::reserve(std::size_t size) {
  void* start = mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) return system_failure("map shared memory");
  Mapping mapping;
  mapping.start_ = {static_cast<std::byte*>(start), Unmap{size}};
  return mapping;
}

Result<Mapping> Mapping::pinnable(std::size_t size) {
  Result<Mapping> mapping = reserve(size);
  if (mapping && (mprotect(mapping->data(), size, PROT_READ | PROT_WRITE) != 0 ||
                  madvise(mapping->data(), size, MADV_DONTFORK) != 0))
    return system_failure("map memory");
  return mapping;
}

Result<Mapping> Mapping::of(const Fd& file, std::size_t size, Rights rights) {
  const Result<SealedFile> sealed = examine(file);
  if (!sealed) return sealed.status();
  if (sealed->size != size) return Status(Errc::protocol_error, "it passed a file of the wrong size");
  Result<Mapping> mapping = reserve(size);
  if (!mapping) return mapping;
  if (Status placed = mapping->place(0, file, 0, size, rights); !placed) return placed;
  return mapping;
}

Status Mapping::place(std::size_t at, const Fd& file, std::size_t offset, std::size_t size, Rights rights) {
  const void* placed = mmap(data() + at, size, rights == Rights::read ? PROT_READ : PROT_READ | PROT_WRITE,
                            MAP_SHARED | MAP_FIXED, file.get(), static_cast<off_t>(offset));
  return placed != MAP_FAILED ? Status() : system_failure("map shared memory");
}

void Mapping::Unmap::operator()(std::byte* start) const { munmap(start, size); }

}  // namespace sennit::detail
