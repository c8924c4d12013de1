#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <string>

#include "state.hpp"

namespace mock {
namespace {

struct Handle {
  std::array<long, 8> words;
};

/// Takes the file.
int adopt(void** memory, int file, std::size_t size, bool on_device) {
  if (current() == nullptr) return invalid_context;
  if (!may_block()) return capture_unsupported;
  if (file < 0 || ftruncate(file, static_cast<off_t>(size)) != 0) return invalid_value;
  const auto map = [&](int rights) {
    return static_cast<char*>(mmap(nullptr, size, rights, MAP_SHARED, file, 0));
  };
  const bool guarded = on_device && std::getenv("TEST_GPU_GUARDED") != nullptr;
  char* const start = map(guarded ? PROT_NONE : PROT_READ | PROT_WRITE);
  const std::lock_guard lock(state().blocks_mutex);
  state().blocks[start] = {
      start, size, on_device ? map(PROT_READ | PROT_WRITE) : nullptr, file, current(), ++state().ids, false};
  return *memory = start, 0;
}

void unmap(const Block& block) {
  if (block.file < 0) return;
  munmap(block.start, block.size);
  if (block.alias != nullptr) munmap(block.alias, block.size);
  close(block.file);
}

bool is_writable(const void* address) {
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    const std::size_t dash = line.find('-');
    if (reinterpret_cast<std::uintptr_t>(address) < std::stoull(line.substr(dash + 1), nullptr, 16))
      return line[line.find(' ') + 2] == 'w';
  }
  return false;
}

int forget(const void* memory) {
  const std::lock_guard lock(state().blocks_mutex);
  const auto node = state().blocks.extract(static_cast<const char*>(memory));
  return node.empty() ? invalid_value : (unmap(node.mapped()), 0);
}

}  // namespace

Block block_of(const void* address, std::size_t size) {
  const std::lock_guard lock(state().blocks_mutex);
  const char* const at = static_cast<const char*>(address);
  const auto found = state().blocks.lower_bound(at);
  return found != state().blocks.end() &&
                 static_cast<std::size_t>(at - found->first) + size <= found->second.size
             ? found->second
             : Block{};
}

void free_all(const Context& context) {
  const std::lock_guard lock(state().blocks_mutex);
  std::erase_if(state().blocks, [&](const auto& each) {
    return each.second.context == &context && (unmap(each.second), true);
  });
}

}  // namespace mock

using namespace mock;

#pragma GCC visibility push(default)
extern "C" {

int cuMemAlloc_v2(void** memory, std::size_t size) {
  const std::lock_guard lock(state().blocking);
  return adopt(memory, memfd_create("gpu", MFD_CLOEXEC), size, true);
}
int cuMemFree_v2(void* memory) {
  if (current() == nullptr) return invalid_context;
  const std::lock_guard lock(state().blocking);
  current()->legacy.synchronize();
  return forget(memory);
}
int cuMemHostAlloc(void** memory, std::size_t size, unsigned /*flags*/) {
  const std::lock_guard lock(state().blocking);
  return adopt(memory, memfd_create("pinned", MFD_CLOEXEC), size, false);
}
int cuMemFreeHost(void* memory) { return cuMemFree_v2(memory); }

/// It cannot map a device's registers.
int cuMemHostRegister_v2(char* memory, std::size_t size, unsigned flags) {
  constexpr unsigned io_memory = 4;
  constexpr unsigned read_only = 8;
  if (current() == nullptr) return invalid_context;
  if (!may_block()) return capture_unsupported;
  if ((flags & io_memory) != 0 || ((flags & read_only) == 0 && !is_writable(memory))) return not_permitted;
  if (block_of(memory).start != nullptr || block_of(memory + size - 1).start != nullptr)
    return already_registered;
  const std::scoped_lock lock(state().blocking, state().blocks_mutex);
  return state().blocks[memory] = {memory, size, nullptr, -1, current(), 0, false}, 0;
}
int cuMemHostUnregister(void* memory) { return forget(memory); }
int cuMemHostGetDevicePointer_v2(void** seen, void* memory, unsigned /*flags*/) {
  return *seen = memory, block_of(memory).start != nullptr ? 0 : invalid_value;
}

int cuIpcGetMemHandle(Handle* handle, void* memory) {
  const Block block = block_of(memory);
  if (block.start != memory || block.alias == nullptr) return invalid_value;
  return *handle = {{getpid(), block.file, static_cast<long>(block.size)}}, 0;
}
int cuIpcOpenMemHandle_v2(void** memory, Handle handle, unsigned /*flags*/) {
  if (handle.words[0] == getpid()) return invalid_context;
  const std::string path =
      "/proc/" + std::to_string(handle.words[0]) + "/fd/" + std::to_string(handle.words[1]);
  return adopt(memory, open(path.c_str(), O_RDWR | O_CLOEXEC), static_cast<std::size_t>(handle.words[2]),
               true);
}
int cuIpcCloseMemHandle(void* memory) { return forget(memory); }

/// The descriptor is a file's, whose position is where the range starts.
int cuMemGetHandleForAddressRange(int* descriptor, char* start, std::size_t size, int /*kind*/,
                                  unsigned long long /*flags*/) {
  const Block block = block_of(start);
  const auto page = static_cast<std::size_t>(getpagesize());
  if (block.alias == nullptr || reinterpret_cast<std::uintptr_t>(start) % page != 0 || size % page != 0)
    return invalid_value;
  *descriptor = open(("/proc/self/fd/" + std::to_string(block.file)).c_str(), O_RDWR | O_CLOEXEC);
  return lseek(*descriptor, start - block.start, SEEK_SET) >= 0 ? 0 : invalid_value;
}

int cuPointerGetAttributes(unsigned /*count*/, const int* which, void** values, const void* address) {
  const Block block = block_of(address);
  const auto give = [&]<typename T>(T value) { return *static_cast<T*>(*values) = value, 0; };
  switch (*which) {
    case 1: return give(block.context);
    case 2: return give(block.alias != nullptr ? 2U : block.start != nullptr ? 1U : 0U);
    case 6: return give(block.marked ? 1U : 0U);
    case 7: return give(block.id);
    case 9:
      return give(block.context != nullptr ? static_cast<int>(block.context - state().contexts.data()) : -2);
    case 11: return give(block.start);
    default: return invalid_value;
  }
}
int cuPointerSetAttribute(const unsigned* value, int which, const void* address) {
  const Block block = block_of(address);
  if (which != 6 || block.start == nullptr) return invalid_value;
  const std::lock_guard lock(state().blocks_mutex);
  return state().blocks.at(block.start).marked = *value != 0, 0;
}
}
#pragma GCC visibility pop
