#include "runtime/gpu/host_memory.hpp"

#include <unistd.h>

#include <fstream>
#include <iterator>
#include <sstream>
#include <string>
#include <vector>

namespace sennit::detail {

void HostMemory::survey() {
  std::string line;
  std::getline(std::ifstream("/proc/self/stat"), line, '\0');
  // The fields are numbered as in proc(5). The second is the program's name, in parentheses.
  std::istringstream rest(line.substr(line.rfind(')') + 1));
  const std::vector<std::string> fields{std::istream_iterator<std::string>(rest), {}};
  const auto field = [&](std::size_t number) {
    return number - 3 < fields.size() ? std::strtoull(fields[number - 3].c_str(), nullptr, 10) : 0;
  };

  heap_start_ = field(47);
  refresh();
  // The kernel places no mapping within 128 MiB of the stack's top.
  constexpr std::uintptr_t depth = 64 << 20;
  if (const std::uintptr_t top = field(28); top > depth) {
    stack_start_ = top - depth;
    stack_size_ = depth;
  }
}

void HostMemory::refresh() {
  const auto end = reinterpret_cast<std::uintptr_t>(sbrk(0));
  // An emulator, such as Valgrind, keeps the heap elsewhere than the kernel says.
  const bool plausible = heap_start_ != 0 && end - heap_start_ < std::uintptr_t{1} << 40;
  heap_size_.store(plausible ? end - heap_start_ : 0, std::memory_order_relaxed);
}

}  // namespace sennit::detail
