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

void settle_identity(const Host& host, Random& random) {
  Contact& self = host.self.contact;
  self.place = find_place(host, random);
  self.incarnation = random.draw<Incarnation>();
  if (host.settings.key.empty()) return;
  host.self.job_key = digest(std::as_bytes(std::span(host.settings.key)));
  self.key_hint = load<std::uint16_t>(digest(host.self.job_key).data()) | 1;
}

}  // namespace

Result<std::vector<std::unique_ptr<Link>>> open_links(const Host& host, Random& random) {
  settle_identity(host, random);
  std::vector<std::unique_ptr<Link>> links;
  links.push_back(open_self_link(host.self.contact));
  Status failure;
  /// Returns whether the endpoint can go on.
  const auto add = [&](std::string_view name, Result<std::unique_ptr<Link>> link, bool needed) {
    if (link) {
      links.push_back(std::move(*link));
      return true;
    }
    failure = link.status();
    if (needed || failure == Errc::invalid_argument) return false;
    host.log.warn("{} cannot be used: {}", name, failure.message());
    links.push_back(std::make_unique<AbsentLink>(name, fmt::format("this endpoint {}", failure.message())));
    return true;
  };
  if (!host.settings.shm) links.push_back(std::make_unique<AbsentLink>("shm", "SENNIT_LINKS leaves it out"));
  if ((host.settings.shm && !add("shm", shm::ShmLink::open(host), false)) ||
      !add("tcp", tcp::TcpLink::open(host),
           (host.listen && host.listen->port != 0) || host.settings.ports[0] != 0) ||
      (!failure && (host.self.contact.offers & (Contact::offers_shm | Contact::offers_tcp)) == 0)) {
    return failure;
  }
  return links;
}

}  // namespace sennit::detail
