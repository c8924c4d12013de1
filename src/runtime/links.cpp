#include "runtime/links.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/stat.h>

#include <fstream>

#include "base/crypto.hpp"
#include "link/absent_link.hpp"
#include "link/ofi/ofi.hpp"
#include "link/self/self_link.hpp"
#include "link/shm/shm_link.hpp"
#include "link/stream/stream_link.hpp"

#ifndef SENNIT_WITHOUT_VERBS
#include "link/verbs/rc/rc.hpp"
#include "link/verbs/ud.hpp"
#endif

namespace sennit::detail {
namespace {

/// The same for the endpoints that can reach each other's abstract sockets and loopback.
Result<std::uint64_t> find_place(const Host& host) {
  std::string boot;
  struct stat network {};
  errno = 0;
  if (!std::getline(std::ifstream("/proc/sys/kernel/random/boot_id"), boot) ||
      stat("/proc/thread-self/ns/net", &network) != 0) {
    if (is_transient(errno) || errno == EMFILE || errno == ENFILE) return system_failure("read /proc");
    // Peers that cannot read it either are then tried as local first, and otherwise by their other routes.
    host.log.info("cannot read /proc, so only peers that cannot either may be recognized as local");
    return 0;
  }
  const std::string identity = fmt::format("{} {}", boot, network.st_ino);
  return load<std::uint64_t>(digest(std::as_bytes(std::span(identity))).data());
}

void settle_identity(const Host& host, std::uint64_t place, Random& random) {
  Contact& self = host.self.contact;
  self.place = place;
  self.incarnation = random.draw<Incarnation>();
  if (host.settings.key.empty()) return;
  host.self.job_key = digest(std::as_bytes(std::span(host.settings.key)));
  self.key_hint = load<std::uint16_t>(digest(host.self.job_key).data()) | 1;
}

std::string describe_port(const Contact& self) {
  if (self.ips[0].empty()) return fmt::format("port {}, with no address to offer other hosts", self.port);
  return fmt::format("port {} at {}{}", self.port, self.ips[0].to_string(),
                     self.ips[1].empty() ? "" : " and " + self.ips[1].to_string());
}

constexpr const char* left_out = "SENNIT_LINKS leaves it out";

/// The links so far, best first.
class Opener {
 public:
  explicit Opener(const Host& host) : host_(host) {}

  Status open_all();
  std::vector<std::unique_ptr<Link>> links;
  std::vector<LinkState> states{{"self", true, ""}, {"shm"}, {"rc"}, {"ud"}, {"ofi"}, {"tcp"}};

 private:
  void note(std::string_view name, bool usable, std::string_view detail) {
    LinkState& state = *std::ranges::find(states, name, &LinkState::name);
    state.usable = usable;
    state.detail = detail;
  }
  Status do_without(std::string_view name, Status why);
  Status open_transports(stream::Nics& transports);
  Status open_network(stream::Nics transports);

  const Host& host_;
  Status failure_;                                                 // The latest.
  std::map<std::string, std::vector<std::string_view>> warnings_;  // The links that each cause has cost.
};

/// Notes why a link is missing. A bad setting stops the endpoint from opening, and a missing device is no
/// news.
Status Opener::do_without(std::string_view name, Status why) {
  if (why == Errc::invalid_argument) return why;
  const std::string_view subject = why.message().starts_with("cannot") ? "this endpoint " : "";
  links.push_back(std::make_unique<AbsentLink>(name, fmt::format("{}{}", subject, why.message())));
  note(name, false, why.message());
  if (why != Errc::not_found) warnings_[std::string(why.message())].push_back(name);
  failure_ =
      why == Errc::not_found
          ? Status(Errc::no_resources, fmt::format("no link in SENNIT_LINKS can be used: {}", why.message()))
          : std::move(why);
  return {};
}

Status Opener::open_transports(stream::Nics& transports) {
  const Settings& settings = host_.settings;
  std::vector<std::pair<std::size_t, Result<std::unique_ptr<Transport>>>> tried;
#ifdef SENNIT_WITHOUT_VERBS
  const Status no_verbs(Errc::not_found,
                        "Sennit was built without libibverbs; build it with -DSENNIT_WITH_VERBS=ON");
  if (settings.rc) tried.emplace_back(0, no_verbs);
  if (settings.ud) tried.emplace_back(1, no_verbs);
#else
  if (settings.rc || settings.ud) {
    const Result<std::shared_ptr<verbs::Device>> device = verbs::Device::open(settings);
    if (settings.rc)
      tried.emplace_back(0, device ? verbs::RcTransport::open(*device, host_) : device.status());
    if (settings.ud) tried.emplace_back(1, device ? verbs::open_ud(*device, host_.log) : device.status());
  }
#endif
  if (settings.ofi && !settings.ofi_provider.empty()) {
#ifdef SENNIT_WITHOUT_OFI
    tried.emplace_back(2, Status(Errc::no_resources,
                                 "Sennit was built without libfabric; build it with -DSENNIT_WITH_OFI=ON"));
#else
    tried.emplace_back(2, ofi::open_ofi(host_));
#endif
  } else if (settings.ofi && !settings.shm && !settings.rc && !settings.ud && !settings.tcp) {
    return {Errc::invalid_argument,
            "SENNIT_LINKS has only ofi, for which SENNIT_OFI_PROVIDER must name a provider"};
  }
  if (settings.ofi) note("ofi", false, "SENNIT_OFI_PROVIDER names no provider");
  for (auto& [index, transport] : tried) {
    const std::string_view name = stream::transport_kinds[index].name;
    if (transport) {
      host_.log.info("{} goes through {}", name, (*transport)->describe());
      note(name, true, (*transport)->describe());
      transports[index] = std::move(*transport);
    } else if (Status noted = do_without(name, transport.status()); !noted) {
      return noted;
    }
  }
  return {};
}

/// Opens the links that need the TCP port.
Status Opener::open_network(stream::Nics transports) {
  const bool any_transport =
      std::ranges::any_of(transports, [](const auto& each) { return each != nullptr; });
  Result<net::Port> port =
      host_.settings.tcp || host_.listen || any_transport ? net::open_port(host_) : net::Port{};
  if (!port) return port.status();
  auto link = stream::StreamLink::open(host_, std::move(transports), std::move(*port));
  if (!link) return link.status();
  links.push_back(std::move(*link));
  if (host_.settings.tcp) note("tcp", true, describe_port(host_.self.contact));
  return {};
}

Status Opener::open_all() {
  Contact& self = host_.self.contact;
  links.push_back(open_self_link(self));
  for (LinkState& state : std::span(states).subspan(1)) state.detail = left_out;
  if (!host_.settings.shm) {
    links.push_back(std::make_unique<AbsentLink>("shm", left_out));
  } else if (Result<std::unique_ptr<Link>> shm = shm::ShmLink::open(host_)) {
    links.push_back(std::move(*shm));
    note("shm", true, "for this user's processes in this network namespace");
  } else if (Status noted = do_without("shm", shm.status()); !noted) {
    return noted;
  }
  stream::Nics transports;
  if (Status opened = open_transports(transports); !opened) return opened;
  const Contact without_network = self;
  if (Status opened = open_network(std::move(transports)); !opened) {
    if (host_.listen || host_.settings.ports[0] != 0) return opened;
    self = without_network;
    for (LinkState& state : std::span(states).subspan(2)) {
      if (state.usable) note(state.name, false, opened.message());
    }
    if (Status noted = do_without("tcp", std::move(opened)); !noted) return noted;
  }
  if (!failure_ && (self.links & Contact::has_any_link) == 0) return failure_;
  for (const auto& [why, names] : warnings_)
    host_.log.warn("{} cannot be used: {}", fmt::join(names, " and "), why);
  return {};
}

}  // namespace

Result<OpenLinks> open_links(const Host& host, Random& random) {
  if (!host.settings.key.empty() && !has_crypto_library()) {
    return Status(
        Errc::invalid_argument,
        "SENNIT_KEY is set, but Sennit was built without libsodium; build it with -DSENNIT_WITH_SODIUM=ON");
  }
  const Result<std::uint64_t> place = find_place(host);
  if (!place) return place.status();
  settle_identity(host, *place, random);
  Opener opener(host);
  if (Status opened = opener.open_all(); !opened) return opened;
  return OpenLinks{std::move(opener.links), std::move(opener.states)};
}

}  // namespace sennit::detail
