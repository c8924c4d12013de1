#include "link/locality.hpp"

#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <fstream>
#include <optional>
#include <set>

namespace sennit::detail {
namespace {

/// Reads a list such as "0-3,8".
std::set<int> read_numbers(const std::filesystem::path& path) {
  std::set<int> numbers;
  std::ifstream file(path);
  for (int first = 0; file >> first; file.ignore()) {
    int last = first;
    if (file.peek() == '-') file.ignore() >> last;
    for (; first <= last; ++first) numbers.insert(first);
  }
  return numbers;
}

/// A seat is an abstract socket's name, which the kernel frees however its process ends.
int bind_to_seat(const Fd& socket, const std::string& port, int seat) {
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  fmt::format_to_n(address.sun_path + 1, sizeof address.sun_path - 1, "sennit-port-{}-{}", port, seat);
  return bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 ? 0 : errno;
}

}  // namespace

std::vector<std::string> providers_for_nics(const std::filesystem::path& classes) {
  std::error_code absent;
  if (std::filesystem::exists(classes / "cxi/cxi0", absent)) return {"cxi"};
  for (std::filesystem::directory_iterator device(classes / "infiniband", absent), end; device != end;
       device.increment(absent)) {
    const std::filesystem::path driver = read_symlink(device->path() / "device/driver", absent).filename();
    if (driver == "efa") return {"efa"};
    if (driver == "hfi1") return {"opx", "psm2"};
  }
  return {};
}

cpu_set_t own_cpus() {
  cpu_set_t cpus{};
  sched_getaffinity(0, sizeof cpus, &cpus);
  return cpus;
}

int numa_distance(const std::filesystem::path& device, const cpu_set_t& cpus,
                  const std::filesystem::path& nodes) {
  int own = -1;
  if (!(std::ifstream(device / "numa_node") >> own) || own < 0) return 0;
  std::ifstream distances(nodes / fmt::format("node{}/distance", own));
  std::optional<int> nearest;
  for (const int node : read_numbers(nodes / "online")) {
    int distance = 0;
    distances >> distance;
    if (std::ranges::any_of(read_numbers(nodes / fmt::format("node{}/cpulist", node)),
                            [&](int cpu) { return CPU_ISSET(static_cast<std::size_t>(cpu), &cpus); }))
      nearest = std::min(nearest.value_or(distance), distance);
  }
  return nearest.value_or(0);
}

Seat take_seat(std::span<const std::string> ports) {
  constexpr int most_seats = 1024;
  Fd holder = ports.size() > 1 ? Fd(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0)) : Fd();
  for (int seat = 0; holder && seat < most_seats; ++seat) {
    for (std::size_t port = 0; port < ports.size(); ++port) {
      const int error = bind_to_seat(holder, ports[port], seat);
      if (error == 0) return {port, std::move(holder)};
      if (error != EADDRINUSE) return {};
    }
  }
  return {};
}

}  // namespace sennit::detail
