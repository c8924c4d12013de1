#include "link/stream/nic_link.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "link/stream/lifeline_carrier.hpp"

namespace sennit::detail::nic {
namespace {

/// The callers that the service thread has found to want TCP.
class SideDoor final : public tcp::Entrance {
 public:
  explicit SideDoor(std::shared_ptr<Hub> hub) : hub_(std::move(hub)) {}

  [[nodiscard]] bool has_pending() const override { return hub_->caller_bell.rung; }
  [[nodiscard]] bool backlogged() const override { return false; }  // The NIC link says so.
  std::list<tcp::Caller> admit() override {
    const std::lock_guard lock(hub_->service);
    hub_->admit();
    hub_->service.nudge();
    hub_->caller_bell.rung = false;
    return std::exchange(hub_->callers, {});
  }
  Time tick(Time /*now*/) override { return never; }

 private:
  std::shared_ptr<Hub> hub_;
};

}  // namespace

Result<std::unique_ptr<NicLink>> NicLink::open(const Host& host, Transports transports, std::vector<Fd> port,
                                               std::vector<tcp::Interface> interfaces) {
  Result<Reactor> sockets = Reactor::create();
  if (!sockets) return sockets.status();
  if (host.settings.tcp) transports[last_resort] = open_lifeline_carrier();
  auto link = std::make_unique<NicLink>();
  link->hub_ = std::make_shared<Hub>(host, std::move(*sockets), std::move(transports));
  link->reactor_ = &host.reactor;
  link->interfaces_ = std::move(interfaces);
  link->name_ = fmt::format("{}", fmt::join(link->names(), " or "));
  Hub& hub = *link->hub_;
  if (Status hung = hub.stream_bell.hang(host.reactor, link->dormant_); !hung) return hung;
  if (Status listening = hub.listen(std::move(port)); !listening) return listening;
  for (std::size_t i = 0; i < last_resort; ++i) {
    if (hub.transports[i] != nullptr) host.self.contact.links |= transport_kinds[i].offer;
  }
  return link;
}

tcp::EntranceMaker NicLink::share_port() const {
  return [this](bool& dormant) -> Result<std::unique_ptr<tcp::Entrance>> {
    if (Status hung = hub_->caller_bell.hang(*reactor_, dormant); !hung) return hung;
    return std::unique_ptr<tcp::Entrance>(std::make_unique<SideDoor>(hub_));
  };
}

std::vector<std::string_view> NicLink::names() const {
  std::vector<std::string_view> names;
  for (std::size_t i = 0; i < last_resort; ++i) {
    if (hub_->transports[i] != nullptr) names.push_back(transport_kinds[i].name);
  }
  return names;
}

/// The offers of those that are worth a try.
Result<std::uint8_t> NicLink::choose_carriers(const Contact& contact) const {
  const auto refusal = [](const char* why) { return Status(Errc::peer_unreachable, why); };
  const std::uint8_t common = contact.links & hub_->host.self.contact.links;
  std::uint8_t chosen = 0;
  bool at_capacity = false;
  for (std::size_t i = 0; i < last_resort; ++i) {
    if ((common & transport_kinds[i].offer) == 0) continue;
    hub_->transports[i]->at_capacity() ? void(at_capacity = true) : void(chosen |= transport_kinds[i].offer);
  }
  if (chosen == 0 && at_capacity)
    return Status(Errc::no_resources, "this endpoint is at its SENNIT_RC_PEERS");
  if (chosen == 0) return refusal("the peer does not offer it (see its devices and its SENNIT_LINKS)");
  const std::uint8_t tcp = common & Contact::has_tcp;
  if (tcp != 0 && hub_->astray.contains(contact.place))
    return refusal("it has failed to reach that host before");
  return chosen | tcp;
}

Result<Link::Route> NicLink::connect(Peer peer, const Contact& contact) {
  const std::lock_guard lock(hub_->service);
  for (auto [each, end] = streams_.equal_range(peer); each != end; ++each) {
    if (Stream& theirs = *each->second; !theirs.ended())
      return Route{&theirs.use_outlet(), "it has connected to this endpoint", theirs.name()};
  }
  const Result<std::uint8_t> links = choose_carriers(contact);
  if (!links) return links.status();
  const Host& host = hub_->host;
  if (Status shared = host.check_key(contact); !shared) return shared;
  std::vector<tcp::Candidate> candidates = tcp::choose_candidates(interfaces_, host.self.contact, contact);
  if (candidates.empty()) return Status(Errc::peer_unreachable, std::string(tcp::no_candidate));
  std::string reason = fmt::format("dialling {}:{} to set it up", candidates[0].ip.to_string(), contact.port);

  const auto forget = [&](Stream* stream) { hub_->remove(*stream); };
  std::unique_ptr<Stream, decltype(forget)> stream(&hub_->add_stream(contact), forget);
  if (Status dialling = stream->dial(std::move(candidates), *links); !dialling) return dialling;
  streams_.emplace(stream->peer = peer, stream.get());
  dormant_ = false;
  hub_->service.nudge();
  Stream& kept = *stream.release();
  return Route{&kept.use_outlet(), std::move(reason), kept.name()};
}

void NicLink::disconnect(Peer peer, Errc fate) {
  const auto [first, end] = streams_.equal_range(peer);
  if (first == end) return;
  const std::lock_guard lock(hub_->service);
  for (auto each = first; each != end; ++each) {
    if (fate == Errc::timed_out) each->second->leave();
    hub_->remove(*each->second);
  }
  streams_.erase(first, end);
}

void NicLink::accept_pending() {
  const std::lock_guard lock(hub_->service);
  hub_->admit();
  hub_->service.nudge();
  hub_->for_each_raised([&](Stream& stream) { introduce(stream); });
}

bool NicLink::backlogged() const {
  const std::lock_guard lock(hub_->service);
  return hub_->backlogged();
}

bool NicLink::receiving_from(Peer peer) const {
  const auto [first, end] = streams_.equal_range(peer);
  return std::any_of(first, end, [](const auto& each) { return !each.second->end_reported(); });
}

/// Returns whether the engine knows whose stream it is.
bool NicLink::introduce(Stream& stream) try {
  if (!stream.take_hello()) return stream.peer != any_peer;
  dormant_ = false;
  const std::optional<Peer> peer = sink_->on_hello(stream.contact());
  if (peer && stream.peer == any_peer) {
    streams_.emplace(*peer, &stream);
    stream.peer = *peer;
  }
  return stream.peer != any_peer;
} catch (const std::bad_alloc&) {
  return stream.peer != any_peer;
}

bool NicLink::report() {
  if (!hub_->any_raised()) return false;
  // So that an answer to one stream's frames finds any that the same peer has dialled, and so that the
  // end of an RDMA operation comes before a goodbye that followed it.
  hub_->for_each_raised([&](Stream& stream) {
    if (introduce(stream)) stream.report_path(*sink_);
  });
  while (Stream* stream = hub_->take_raised()) {
    if (introduce(*stream)) {
      stream->report(*sink_);
    } else {
      stream->refuse();
      hub_->remove(*stream);
    }
  }
  return true;
}

bool NicLink::poll() {
  if (!hub_->service.may_poll()) return false;
  const std::lock_guard lock(hub_->service);
  bool worked = report();
  worked |= hub_->turn(sink_);
  worked |= report();
  if (worked) hub_->service.nudge();
  return worked;
}

Time NicLink::tick(Time now) {
  const std::lock_guard lock(hub_->service);
  // The timers are the thread's whenever the endpoint sleeps, and it may not know of a new one.
  if (hub_->tick(now) < hub_->due_as_served()) hub_->service.nudge();
  return never;
}

bool NicLink::arm() {
  const std::lock_guard lock(hub_->service);
  hub_->tend_stirred();
  if (hub_->any_raised()) return false;
  hub_->service.set_user_asleep(true);
  return true;
}

void NicLink::disarm() { hub_->service.set_user_asleep(false); }

}  // namespace sennit::detail::nic
