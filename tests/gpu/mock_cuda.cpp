// Stands in for libcuda.so.1. With TEST_GPU_GUARDED set, the CPU cannot touch its "device" memory, as on a
// real GPU; otherwise the host's threads can play kernels on it.

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <string>

namespace {

struct Block {
  std::size_t size;
  char* alias;
  int file;
};
struct Handle {
  std::array<long, 8> words;
};

constexpr int invalid_value = 1;
constexpr int invalid_context = 201;
std::mutex mutex;
std::map<const char*, Block> blocks;
int context;
thread_local int pushed = 0;
bool broken = false;

/// Null unless it is the device's.
char* alias_of(const void* address, std::size_t size = 1) {
  const std::lock_guard lock(mutex);
  const char* const at = static_cast<const char*>(address);
  auto block = blocks.upper_bound(at);
  if (block == blocks.begin()) return nullptr;
  --block;
  const auto offset = static_cast<std::size_t>(at - block->first);
  return offset + size <= block->second.size ? block->second.alias + offset : nullptr;
}

int adopt(void** memory, int file, std::size_t size) {
  if (file < 0 || ftruncate(file, static_cast<off_t>(size)) != 0) return invalid_value;
  const auto map = [&](int rights) {
    return static_cast<char*>(mmap(nullptr, size, rights, MAP_SHARED, file, 0));
  };
  char* const start = map(std::getenv("TEST_GPU_GUARDED") != nullptr ? PROT_NONE : PROT_READ | PROT_WRITE);
  const std::lock_guard lock(mutex);
  blocks[start] = {size, map(PROT_READ | PROT_WRITE), file};
  return *memory = start, 0;
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

/// Makes every copy fail, or work again.
void mock_cuda_break(bool now) { broken = now; }

int cuMemAlloc_v2(void** memory, std::size_t size) {
  return adopt(memory, memfd_create("gpu", MFD_CLOEXEC), size);
}
int cuMemFree_v2(void* memory) {
  const std::lock_guard lock(mutex);
  const Block block = blocks.extract(static_cast<char*>(memory)).mapped();
  return munmap(memory, block.size) | munmap(block.alias, block.size) | close(block.file);
}
int cuIpcGetMemHandle(Handle* handle, void* memory) {
  const std::lock_guard lock(mutex);
  const Block& block = blocks.at(static_cast<char*>(memory));
  return *handle = {{getpid(), block.file, static_cast<long>(block.size)}}, 0;
}
int cuIpcOpenMemHandle_v2(void** memory, Handle handle, unsigned /*flags*/) {
  const std::string path =
      "/proc/" + std::to_string(handle.words[0]) + "/fd/" + std::to_string(handle.words[1]);
  return adopt(memory, open(path.c_str(), O_RDWR | O_CLOEXEC), static_cast<std::size_t>(handle.words[2]));
}
int cuIpcCloseMemHandle(void* memory) { return cuMemFree_v2(memory); }

int cuPointerGetAttributes(unsigned /*count*/, const int* which, void** values, const void* address) {
  const bool on_device = alias_of(address) != nullptr;
  if (*which == 1) *static_cast<void**>(*values) = on_device ? &context : nullptr;
  if (*which == 2) *static_cast<unsigned*>(*values) = on_device ? 2 : 0;
  return 0;
}

int cuMemcpyAsync(void* to, const void* from, std::size_t size, void* stream) {
  if (pushed == 0 || stream == nullptr) return invalid_context;
  char* const out = alias_of(to, size);
  const char* const in = alias_of(from, size);
  if (broken || (out == nullptr && in == nullptr)) return invalid_value;
  return std::memcpy(out != nullptr ? out : to, in != nullptr ? in : from, size), 0;
}
int cuMemsetD8Async(void* to, unsigned char value, std::size_t size, void* /*stream*/) {
  return std::memset(alias_of(to, size), value, size), 0;
}

int cuMemHostAlloc(void** memory, std::size_t size, unsigned /*flags*/) {
  return posix_memalign(memory, 4096, size);
}
int cuMemFreeHost(void* memory) { return std::free(memory), 0; }
int cuMemHostRegister_v2(void* /*memory*/, std::size_t /*size*/, unsigned /*flags*/) { return 0; }
int cuMemHostUnregister(void* /*memory*/) { return 0; }
int cuMemHostGetDevicePointer_v2(void** seen, void* memory, unsigned /*flags*/) { return *seen = memory, 0; }

int cuInit(unsigned /*flags*/) { return 0; }
int cuDevicePrimaryCtxRetain(void** primary, int /*device*/) { return *primary = &context, 0; }
int cuCtxGetCurrent(void** current) { return *current = &context, 0; }
// With TEST_GPU_APART set, each process has a device of its own, and they have no atomics between them.
int cuCtxGetDevice(int* device) {
  return *device = std::getenv("TEST_GPU_APART") != nullptr ? getpid() : 0, 0;
}
int cuDeviceGetPCIBusId(char* id, int size, int device) {
  return std::snprintf(id, static_cast<std::size_t>(size), "%d", device), 0;
}
int cuDeviceGetByPCIBusId(int* device, const char* id) { return *device = std::stoi(id), 0; }
int cuDeviceGetP2PAttribute(int* value, int /*which*/, int /*from*/, int /*to*/) { return *value = 0, 0; }
int cuCtxGetId(void* /*context*/, unsigned long long* id) { return *id = 1, 0; }
int cuCtxPushCurrent_v2(void* /*context*/) { return ++pushed, 0; }
int cuCtxPopCurrent_v2(void** popped) { return --pushed, *popped = &context, 0; }
int cuCtxSynchronize() { return 0; }
int cuStreamCreate(void** stream, unsigned flags) {
  return *stream = &context, flags == 1 ? 0 : invalid_value;
}
int cuStreamDestroy_v2(void* /*stream*/) { return 0; }
int cuStreamSynchronize(void* /*stream*/) { return 0; }
int cuGetErrorString(int /*error*/, const char** text) { return *text = "the mock refuses", 0; }
}
#pragma GCC visibility pop
