#include "runtime/links.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/stat.h>

#include <fstream>

#include "base/crypto/crypto.hpp"
#include "link/absent_link.hpp"
#include "link/locality.hpp"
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
  return load<std::uint64_t>(digest(std::as_bytes(std::span(boot))).data()) ^
         static_cast<std::uint32_t>(network.st_ino);
}

void settle_identity(const Host& host, std::uint64_t place, Random& random) {
  Contact& self = host.self.contact;
  self.place = place;
  self.incarnation = {random.draw<std::uint64_t>(), random.draw<std::uint32_t>()};
  if (host.settings.key.empty()) return;
  host.self.job_key = digest(std::as_bytes(std::span(host.settings.key)));
  self.key_hint = std::max<std::uint8_t>(load<std::uint8_t>(digest(host.self.job_key).data()), 1);
}

std::string describe_port(const Contact& self) {
  if (self.ips[0].empty()) return fmt::format("port {}, with no address to offer other hosts", self.port);
  std::vector<std::string> ips;
  for (const Ip& ip : self.ips) {
    if (!ip.empty()) ips.push_back(ip.to_string());
  }
  return fmt::format("port {} at {}", self.port, fmt::join(ips, " and "));
}

constexpr const char* left_out = "SENNIT_LINKS leaves it out";

using OpenedTransport = Result<std::unique_ptr<Transport>>;

/// Opens the links, and notes why each of the others is missing.
class Opener : public OpenLinks {
 public:
  explicit Opener(const Host& host) : host_(host) {
    states.push_back({"self", true, ""});
    for (const LinkKind& kind : link_kinds) states.push_back({std::string(kind.name), false, left_out});
  }

  Status open_all();

 private:
  static std::string_view name_of(std::uint8_t bit) {
    return std::ranges::find(link_kinds, bit, &LinkKind::bit)->name;
  }
  void note(std::string_view name, bool usable, std::string_view detail) {
    *std::ranges::find(states, name, &LinkState::name) = {std::string(name), usable, std::string(detail)};
  }
  Status do_without(std::string_view name, Status why);
  Status add_link(std::uint8_t bit, Result<std::unique_ptr<Link>> (*open)(const Host&),
                  std::string_view detail);
  OpenedTransport open_ofi();
  OpenedTransport open_transport(std::uint8_t bit);
  Status add_stream_link(stream::Nics nics);

  const Host& host_;
#ifndef SENNIT_WITHOUT_VERBS
  std::optional<Result<std::shared_ptr<verbs::Devices>>> devices_;  // rc and ud share them.
#endif
  Status failure_;                                                 // The latest.
  std::map<std::string, std::vector<std::string_view>> warnings_;  // The links that each cause has cost.
};

/// A bad setting stops the endpoint from opening, and a missing device is not worth a warning.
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

/// `detail` tells `sennit info` whom the link serves.
Status Opener::add_link(std::uint8_t bit, Result<std::unique_ptr<Link>> (*open)(const Host&),
                        std::string_view detail) {
  if (!host_.settings.allows(bit)) {
    links.push_back(std::make_unique<AbsentLink>(name_of(bit), left_out));
    return {};
  }
  Result<std::unique_ptr<Link>> link = open(host_);
  if (!link) return do_without(name_of(bit), link.status());
  links.push_back(std::move(*link));
  host_.self.contact.links |= bit;
  note(name_of(bit), true, detail);
  return {};
}

/// Gives null if no provider is named, and no NIC needs one.
OpenedTransport Opener::open_ofi() {
  const std::optional<std::string>& named = host_.settings.ofi_provider;
  std::vector<std::string> providers = named ? std::vector{*named} : providers_for_nics();
  std::erase(providers, "");
  if (providers.empty()) {
    if (host_.settings.links == Contact::has_ofi)
      return Status(Errc::invalid_argument,
                    "SENNIT_LINKS has only ofi, for which SENNIT_OFI_PROVIDER must name a provider");
    note("ofi", false,
         named ? "SENNIT_OFI_PROVIDER names no provider"
               : "SENNIT_OFI_PROVIDER names no provider, and no NIC here needs one");
    return std::unique_ptr<Transport>();
  }
#ifdef SENNIT_WITHOUT_OFI
  return Status(Errc::no_resources, "Sennit was built without libfabric; build it with -DSENNIT_WITH_OFI=ON");
#else
  OpenedTransport opened = Errc::not_found;
  for (auto each = providers.begin(); each != providers.end() && !opened; ++each)
    opened = ofi::open_ofi(host_, *each);
  if (opened || named) return opened;
  return Status(
      Errc::no_resources,
      fmt::format("this host's NIC needs libfabric's {} provider, but {}. Load the vendor's libfabric, or "
                  "set SENNIT_OFI_PROVIDER=none",
                  fmt::join(providers, " or "), opened.status().message()));
#endif
}

OpenedTransport Opener::open_transport(std::uint8_t bit) {
  if (bit == Contact::has_ofi) return open_ofi();
  if (bit != Contact::has_rc && bit != Contact::has_ud)
    return Status(Errc::invalid_argument, fmt::format("open_transport() does not know {}", name_of(bit)));
#ifdef SENNIT_WITHOUT_VERBS
  return Status(Errc::not_found, "Sennit was built without libibverbs; build it with -DSENNIT_WITH_VERBS=ON");
#else
  if (!devices_) devices_.emplace(verbs::Devices::find(host_.settings));
  if (!*devices_) return devices_->status();
  return verbs::PortSet::open(**devices_, host_,
                              bit == Contact::has_rc ? verbs::RcTransport::open : verbs::open_ud);
#endif
}

Status Opener::add_stream_link(stream::Nics nics) {
  const bool tcp = host_.settings.allows(Contact::has_tcp);
  const bool any_nic = std::ranges::any_of(nics, [](const auto& each) { return each != nullptr; });
  Result<net::Port> port = tcp || host_.listen || any_nic ? net::open_port(host_) : net::Port{};
  if (!port) return port.status();
  if (!host_.settings.key.empty()) {
    Result<std::shared_ptr<const net::TlsContext>> tls = net::make_tls_context(host_.self.job_key);
    if (!tls && !port->socket.empty()) return tls.status();
    if (tls) host_.self.tls = std::move(*tls);
  }
  auto link = stream::StreamLink::open(host_, std::move(nics), std::move(*port));
  if (!link) return link.status();
  links.push_back(std::move(*link));
  if (tcp) note("tcp", true, describe_port(host_.self.contact));
  return {};
}

/// A peer gets the first link that reaches it, so they are added best first.
Status Opener::open_all() {
  Contact& self = host_.self.contact;
  links.push_back(open_self_link(self));
  if (Status added =
          add_link(Contact::has_shm, shm::ShmLink::open,
                   host_.settings.run_directory.empty()
                       ? "for this user's processes in this network namespace"
                       : "for this user's processes in this network namespace, or with this SENNIT_RUN_DIR");
      !added)
    return added;

  stream::Nics nics;
  for (std::size_t i = 0; i < nics.size(); ++i) {
    const auto [name, bit] = stream::transport_kinds[i];
    OpenedTransport nic = host_.settings.allows(bit) ? open_transport(bit) : std::unique_ptr<Transport>();
    if (!nic) {
      if (Status noted = do_without(name, nic.status()); !noted) return noted;
    } else if ((nics[i] = std::move(*nic)) != nullptr) {
      host_.log.info("{} goes through {}", name, nics[i]->describe());
      note(name, true, nics[i]->describe());
    }
  }
  const Contact without_network = self;
  if (Status added = add_stream_link(std::move(nics)); !added) {
    if (host_.listen || host_.settings.ports[0] != 0) return added;
    self = without_network;
    for (LinkState& state : std::span(states).last(stream::transport_kinds.size())) {
      if (state.usable) note(std::string(state.name), false, added.message());
    }
    if (Status noted = do_without("tcp", std::move(added)); !noted) return noted;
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
