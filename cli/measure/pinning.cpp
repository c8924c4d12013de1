#include "measure/pinning.hpp"

#include <sched.h>

#include <filesystem>
#include <stdexcept>
#include <string>
#include <vector>

#include "support/error.hpp"

namespace bench {

std::vector<std::size_t> allowed_cores() {
  cpu_set_t allowed;
  check_system(sched_getaffinity(0, sizeof allowed, &allowed), "sched_getaffinity");
  std::vector<std::size_t> cores;
  for (std::size_t core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &allowed)) cores.push_back(core);
  }
  return cores;
}

std::array<std::size_t, 2> first_two_cores() {
  const std::vector<std::size_t> cores = allowed_cores();
  if (cores.size() < 2) throw std::runtime_error("both processes spin, so it needs two cores, but has one");
  return {cores[0], cores[1]};
}

void pin_to(std::size_t core) {
  cpu_set_t only;
  CPU_ZERO(&only);
  CPU_SET(core, &only);
  for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task")) {
    const int result = sched_setaffinity(std::stoi(thread.path().filename()), sizeof only, &only);
    if (result < 0 && errno != ESRCH) check_system(result, "sched_setaffinity");
  }
}

}  // namespace bench
