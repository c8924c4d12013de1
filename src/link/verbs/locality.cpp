#include "link/verbs/locality.hpp"

#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <fstream>
#include <set>

namespace sennit::detail::verbs {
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
int take_seat(const Fd& socket, const Choice& port, int seat) {
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  fmt::format_to_n(address.sun_path + 1, sizeof address.sun_path - 1, "sennit-port-{}-{}", port.name(), seat);
  return bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 ? 0 : errno;
}

}  // namespace

int numa_distance(const std::filesystem::path& device, const cpu_set_t& cpus,
                  const std::filesystem::path& nodes) {
  int own = -1;
  if (!(std::ifstream(device / "device/numa_node") >> own) || own < 0) return 0;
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

Fd spread(std::vector<Choice>& ports) {
  constexpr int most_seats = 1024;
  const auto end = std::ranges::find_if(ports, [&](const Choice& each) {
    return each.grade() != ports[0].grade() || each.distance != ports[0].distance;
  });
  if (end - ports.begin() < 2) return {};
  Fd holder(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  for (int seat = 0; holder && seat < most_seats; ++seat) {
    for (auto port = ports.begin(); port != end; ++port) {
      const int error = take_seat(holder, *port, seat);
      if (error == 0) std::rotate(ports.begin(), port, end);
      if (error != EADDRINUSE) return holder;
    }
  }
  return {};
}

}  // namespace sennit::detail::verbs
