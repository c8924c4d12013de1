#include "base/shared_memory.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

namespace sennit::detail {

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
      fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
    return system_failure("allocate shared memory");
  }
  return file;
}

std::size_t sealed_size(const Fd& file) {
  const int seals = fcntl(file.get(), F_GET_SEALS);
  struct stat status {};
  const bool sound = seals >= 0 && (seals & F_SEAL_SHRINK) != 0 && fstat(file.get(), &status) == 0;
  return sound ? static_cast<std::size_t>(status.st_size) : 0;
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

Result<Mapping> Mapping::of(const Fd& file, std::size_t size) {
  if (sealed_size(file) != size)
    return Status(Errc::protocol_error, "it passed a file of the wrong kind or size");
  Result<Mapping> mapping = reserve(size);
  if (!mapping) return mapping;
  if (Status placed = mapping->place(0, file, 0, size); !placed) return placed;
  return mapping;
}

Status Mapping::place(std::size_t at, const Fd& file, std::size_t offset, std::size_t size) {
  const void* placed = mmap(data() + at, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file.get(),
                            static_cast<off_t>(offset));
  return placed != MAP_FAILED ? Status() : system_failure("map shared memory");
}

void Mapping::Unmap::operator()(std::byte* start) const { munmap(start, size); }

}  // namespace sennit::detail
