#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string>

#include "state.hpp"

namespace mock {
namespace {

thread_local std::vector<Context*> pushed;

bool is_apart() { return std::getenv("TEST_GPU_APART") != nullptr; }
int device_count() { return is_apart() ? 1 : 2; }

}  // namespace

State& state() {
  static auto* const it = new State;
  return *it;
}

Context* current() { return pushed.empty() ? nullptr : pushed.back(); }

}  // namespace mock

using namespace mock;

#pragma GCC visibility push(default)
extern "C" {

int cuInit(unsigned /*flags*/) { return 0; }
int cuGetErrorString(int /*error*/, const char** text) { return *text = "the mock refuses", 0; }
int cuDeviceGetCount(int* count) { return *count = device_count(), 0; }
int cuDeviceGetPCIBusId(char* id, int size, int device) {
  return std::snprintf(id, static_cast<std::size_t>(size), "%d", is_apart() ? getpid() : device), 0;
}
int cuDeviceGetByPCIBusId(int* device, const char* id) {
  *device = is_apart() ? 0 : std::stoi(id);
  return is_apart() && std::stoi(id) != getpid() ? invalid_device : 0;
}
int cuDeviceGetP2PAttribute(int* value, int /*which*/, int /*from*/, int /*to*/) { return *value = 1, 0; }

int cuDevicePrimaryCtxRetain(Context** primary, int device) {
  if (device < 0 || device >= device_count()) return invalid_device;
  return *primary = &state().contexts[static_cast<std::size_t>(device)], 0;
}
int cuDevicePrimaryCtxReset_v2(int device) {
  Context& context = state().contexts.at(static_cast<std::size_t>(device));
  context.legacy.synchronize();
  context.id = ++state().ids;
  return free_all(context), 0;
}

int cuCtxPushCurrent_v2(Context* context) { return pushed.push_back(context), 0; }
int cuCtxPopCurrent_v2(Context** popped) {
  if ((*popped = current()) == nullptr) return invalid_context;
  return pushed.pop_back(), 0;
}
int cuCtxGetCurrent(Context** context) { return *context = current(), 0; }
int cuCtxGetDevice(int* device) { return *device = static_cast<int>(current() - state().contexts.data()), 0; }
int cuCtxGetId(Context* context, unsigned long long* id) { return *id = context->id, 0; }
int cuCtxGetFlags(unsigned* flags) { return *flags = current()->flags, 0; }
int cuCtxSetFlags(unsigned flags) { return current()->flags = flags, 0; }

// As libnvidia-ml.so.1. With TEST_GPU_APART=nvlink, the devices have atomics between them.
int nvmlInit_v2() { return 0; }
int nvmlShutdown() { return 0; }
int nvmlDeviceGetHandleByPciBusId_v2(const char* /*id*/, void** device) { return *device = &state(), 0; }
int nvmlDeviceGetP2PStatus(void* /*one*/, void* /*other*/, int which, int* obstacle) {
  const char* const apart = std::getenv("TEST_GPU_APART");
  return *obstacle = which == 3 && apart != nullptr && apart == std::string("nvlink") ? 0 : 5, 0;
}
}
#pragma GCC visibility pop
