// The heap is shared memory, which fork() would leave shared. A private mapping of the same file would cost
// nothing, but would show the child what the parent writes later. So the parent copies the heap just before
// the fork. system(), popen() and posix_spawn() run no fork handlers, and so copy nothing.

#include "setup/fork.hpp"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <cstring>

namespace sennit::shmem {
namespace {

std::size_t page_size() { return static_cast<std::size_t>(sysconf(_SC_PAGESIZE)); }
std::size_t in_pages(std::size_t size) { return (size + page_size() - 1) / page_size() * page_size(); }

bool is_swap_empty() {
  struct sysinfo system {};
  return sysinfo(&system) == 0 && system.freeswap == system.totalswap;
}

/// Copies whole pages to zeroed memory. To read a page of shared memory allocates it, so those that are known
/// never to have been touched are left out.
void copy_touched_pages(std::byte* to, MutableBytes from) {
  const std::size_t page = page_size();
  std::array<unsigned char, 1024> resident{};
  for (std::size_t start = 0; start < from.size(); start += resident.size() * page) {
    const std::size_t size = std::min(from.size() - start, resident.size() * page);
    // A page that has been swapped out is not resident either.
    if (!is_swap_empty() || mincore(&from[start], size, resident.data()) != 0 || !is_swap_empty())
      resident.fill(1);
    for (std::size_t at = 0; at < size; at += page) {
      if ((resident[at / page] & 1) != 0) std::memcpy(to + start + at, &from[start + at], page);
    }
  }
}

/// One heap's copy, on its way to the child.
class HeapCopy {
 public:
  /// The heap starts at a page, and only its first `used` bytes matter.
  void take(MutableBytes heap, std::size_t used) {
    heap_ = {heap.data(), in_pages(heap.size())};
    copy_ = mmap(nullptr, heap_.size(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE,
                 -1, 0);
    if (copy_ != MAP_FAILED) copy_touched_pages(static_cast<std::byte*>(copy_), heap_.first(in_pages(used)));
  }

  void drop() {
    if (copy_ != MAP_FAILED) munmap(copy_, heap_.size());
    *this = {};
  }

  /// If there was no memory for the copy, a child that only calls exec still works.
  void install() {
    if (!heap_.empty() &&
        (copy_ == MAP_FAILED || mremap(copy_, heap_.size(), heap_.size(), MREMAP_MAYMOVE | MREMAP_FIXED,
                                       heap_.data()) == MAP_FAILED)) {
      mprotect(heap_.data(), heap_.size(), PROT_NONE);
      constexpr std::string_view line =
          "sennit: there was no memory to copy the symmetric heap for a forked child, which will crash if it "
          "touches the heap; lower SHMEM_SYMMETRIC_SIZE or raise `ulimit -v`\n";
      // The log could need a lock that another thread held at the fork.
      [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, line.data(), line.size());
    }
    *this = {};
  }

 private:
  MutableBytes heap_;
  void* copy_ = MAP_FAILED;
};

std::mutex forking;  // For the copies, and for changes of `running`.
HeapCopy heap_copy;
HeapCopy device_heap_copy;

void before_fork() {
  forking.lock();
  if (running == nullptr) return;
  heap_copy.take(running->heap.memory, running->allocator.extent());
  if (const Segment& device = running->device_heap; !device.on_gpu && !device.memory.empty())
    device_heap_copy.take(device.memory, device.memory.size());
}

void in_parent() {
  heap_copy.drop();
  device_heap_copy.drop();
  forking.unlock();
}

void in_child() {
  heap_copy.install();
  device_heap_copy.install();
  if (running != nullptr) {
    // What shmem_ptr() gave can still be read.
    for (const Pe& pe : running->pes) {
      if (!pe.mapping.memory.empty()) mprotect(pe.mapping.memory.data(), pe.mapping.memory.size(), PROT_READ);
    }
    inherited = std::exchange(running, nullptr);
  }
  forking.unlock();
}

}  // namespace

Status guard_against_fork() {
  static const int error = pthread_atfork(before_fork, in_parent, in_child);
  return error == 0 ? Status() : Status(Errc::no_resources, "there is no memory for a fork handler");
}

bool is_running() {
  const std::lock_guard lock(forking);
  return running != nullptr;
}

void set_running(Job* job) {
  const std::lock_guard lock(forking);
  running = job;
  inherited = nullptr;
}

}  // namespace sennit::shmem
