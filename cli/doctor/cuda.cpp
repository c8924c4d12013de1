#include <fmt/format.h>

#include "apart.hpp"
#include "doctor/checks.hpp"
#include "doctor/library.hpp"

namespace cli {
namespace {

Finding try_driver(const Library& driver) {
  int version = 0;
  driver.find<int(int*)>("cuDriverGetVersion")(&version);
  const std::string name = fmt::format("the driver for CUDA {}.{}", version / 1000, version % 1000 / 10);
  if (version < 12000)
    return {Verdict::warn, name + " is too old for GPU buffers", "install one for CUDA 12 or later"};
  int count = 0;
  int error = driver.find<int(unsigned)>("cuInit")(0);
  if (error == 0) error = driver.find<int(int*)>("cuDeviceGetCount")(&count);
  if (error == 0) return {.fact = fmt::format("{} works. GPUs: {}", name, count)};
  const char* cause = nullptr;
  driver.find<int(int, const char**)>("cuGetErrorString")(error, &cause);
  return {Verdict::warn,
          fmt::format("{} does not start: {}", name, cause != nullptr ? cause : "it gives no reason"),
          "if this host has a GPU, check `nvidia-smi` and CUDA_VISIBLE_DEVICES"};
}

}  // namespace

Findings check_cuda(sennit::Duration timeout) {
  const std::vector<std::string> drivers = locate_libraries({"libcuda.so.1"});
  if (drivers.empty()) return {{Verdict::note, "there is no driver, so all buffers must be in host memory"}};
  return find_apart(4 * timeout, "install the NVIDIA driver again, or set SENNIT_GPU_BUFFERS=off",
                    [&] { return Findings{try_driver(Library(drivers.back()))}; });
}

}  // namespace cli
