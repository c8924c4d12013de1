#include "runtime/links.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include <fstream>

#include "base/crypto.hpp"
#include "link/absent_link.hpp"
#include "link/self/self_link.hpp"
#include "link/shm/shm_link.hpp"
#include "link/tcp/tcp_link.hpp"

namespace sennit::detail {
namespace {

/// The same for the endpoints that can reach each other's abstract sockets and loopback.
std::uint64_t find_place(const Host& host, Random& random) {
  std::string boot;
  struct stat network {};
  if (!std::getline(std::ifstream("/proc/sys/kernel/random/boot_id"), boot) ||
      stat("/proc/thread-self/ns/net", &network) != 0) {
    host.log.warn("cannot read /proc, so no peer will be recognized as local; mount it to use shared memory");
    return random.draw<std::uint64_t>();
  }
  const std::string identity = fmt::format("{} {}", boot, network.st_ino);
  return load<std::uint64_t>(digest(std::as_bytes(std::span(identity))).data());
}

struct Choice {
  std::string_view name;
  bool Settings::*allowed;
  Result<std::unique_ptr<Link>> (*open)(const Host&);
};

constexpr std::array choices{Choice{"shm", &Settings::shm, shm::ShmLink::open},
                             Choice{"tcp", &Settings::tcp, tcp::TcpLink::open}};

}  // namespace

Result<std::vector<std::unique_ptr<Link>>> open_links(const Host& host, Random& random) {
  host.self.place = find_place(host, random);
  host.self.incarnation = random.draw<Incarnation>();

  std::vector<std::unique_ptr<Link>> links;
  links.push_back(open_self_link(host.self));
  Status failure;
  for (const Choice& choice : choices) {
    if (!(host.settings.*choice.allowed)) {
      links.push_back(std::make_unique<AbsentLink>(choice.name, "SENNIT_LINKS leaves it out"));
    } else if (Result<std::unique_ptr<Link>> link = choice.open(host)) {
      links.push_back(std::move(*link));
    } else {
      failure = link.status();
      if (failure == Errc::invalid_argument) return failure;
      host.log.warn("{} cannot be used: {}", choice.name, failure.message());
      links.push_back(
          std::make_unique<AbsentLink>(choice.name, fmt::format("this endpoint {}", failure.message())));
    }
  }
  if (!failure && host.self.offers == 0) return failure;
  return links;
}

}  // namespace sennit::detail
