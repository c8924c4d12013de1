#include "link/verbs/port_set.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/epoll.h>

#include <bit>

namespace sennit::detail::verbs {
namespace {

// Each attempt that gets nowhere takes a second.
constexpr std::size_t most_ports_tried = 3;

}  // namespace

Result<std::shared_ptr<Devices>> Devices::find(const Settings& settings) {
  if (access("/dev/infiniband", F_OK) != 0) return Status(Errc::not_found, "this host has no RDMA device");
  if (!ibv().failure.empty()) return Status(Errc::not_found, ibv().failure);
  auto devices = std::make_shared<Devices>();
  devices->list_.reset(ibv().get_device_list(nullptr));
  std::vector<Port> ports;
  for (ibv_device** each = devices->list_.get(); each != nullptr && *each != nullptr; ++each) {
    // iWARP needs a connection manager, and EFA has no RC.
    if ((*each)->transport_type != IBV_TRANSPORT_IB) continue;
    const Owned<ibv_context> context(ibv().open_device(*each));
    for (const Port& port : context != nullptr ? list_ports(context.get()) : std::vector<Port>())
      ports.emplace_back(port).distance =
          numa_distance(std::filesystem::path((*each)->ibdev_path) / "device");
  }
  Result<std::vector<Choice>> chosen = choose_ports(ports, settings);
  if (!chosen) return chosen.status();
  std::vector<std::string> equals;
  for (const Choice& each : *chosen) {
    if (each.grade() == chosen->front().grade() && each.distance == chosen->front().distance)
      equals.push_back(each.name());
  }
  devices->seat_ = take_seat(equals);
  std::rotate(chosen->begin(), chosen->begin() + static_cast<std::ptrdiff_t>(devices->seat_.port),
              chosen->begin() + std::ssize(equals));
  devices->ports_ = std::move(*chosen);
  return devices;
}

Result<std::shared_ptr<Device>> Devices::open(std::size_t place, const Settings& settings) {
  if (opened_[place] != nullptr) return opened_[place];
  ibv_device** hardware = list_.get();
  while ((*hardware)->name != ports_[place].device) ++hardware;
  Result<std::shared_ptr<Device>> device = Device::open(*hardware, ports_[place], place);
  if (device && place > 0) (*device)->follow_address(settings);
  if (device) opened_[place] = *device;
  return device;
}

Result<std::unique_ptr<Transport>> PortSet::open(std::shared_ptr<Devices> devices, const Host& host,
                                                 Open opener) {
  auto set = std::make_unique<PortSet>(std::move(devices), host, opener);
  set->opened_.reserve(set->ports().size());
  if (Status opened = set->open_port(0); !opened) return opened;
  return std::unique_ptr<Transport>(std::move(set));
}

Status PortSet::open_port(std::size_t place) {
  if (!opened_.empty() && !reactor_) {
    Result<Reactor> made = Reactor::create();
    if (!made) return made.status();
    reactor_ = std::move(*made);
  }
  Result<std::shared_ptr<Device>> device = devices_->open(place, host.settings);
  if (!device) return device.status();
  Result<std::unique_ptr<PortQueues>> queues = open_(*device, *this);
  if (queues) opened_.push_back({*device, std::move(*queues), {}});
  return queues.status();
}

Result<PortQueues*> PortSet::queues_on(std::size_t place) {
  const auto found = std::ranges::find(opened_, place, [](const Opened& each) { return each.device->place; });
  const auto index = static_cast<std::size_t>(found - opened_.begin());
  if (Status opened = found == opened_.end() ? open_port(place) : Status(); !opened) return opened;
  if (opened_[index].device->is_active()) return opened_[index].queues.get();
  return Status(Errc::peer_unreachable, ports()[place].name() + " is down");
}

std::string PortSet::describe() const {
  std::string text = ports()[0].description;
  for (std::size_t place = 1; place < ports().size(); ++place)
    text += (place == 1 ? "; then " : ", ") + ports()[place].name();
  return text;
}

/// Each port tries the other side's first choice, and then its second.
std::size_t PortSet::attempts() const { return 2 * std::min(ports().size(), most_ports_tried); }

Result<std::unique_ptr<Path>> PortSet::propose_path(Path::Owner& owner, std::size_t attempt, PortName& own) {
  Status failure = Errc::not_found;
  for (std::size_t place = 0, passed = 0; place < ports().size(); ++place) {
    const Result<PortQueues*> queues = queues_on(place);
    if (!queues && attempt == 0) failure = queues.status();
    if (!queues || passed++ < attempt / 2) continue;
    own = std::bit_cast<PortName>(Proposer::of(ports()[place], attempt % 2 != 0));
    return (*queues)->open_path(owner);
  }
  return failure;
}

Result<std::unique_ptr<Path>> PortSet::accept_path(Path::Owner& owner, const PortName& theirs) {
  const auto proposer = std::bit_cast<Proposer>(theirs);
  bool skips = proposer.second != 0;
  Status failure = skips ? Errc::not_found : route(ports()[0], proposer.address).status();
  for (const std::size_t place : match_ports(ports(), proposer)) {
    const Result<PortQueues*> queues = queues_on(place);
    if (queues && !std::exchange(skips, false)) return (*queues)->open_path(owner);
    if (proposer.second == 0) failure = queues.status();
  }
  return failure;
}

bool PortSet::poll() {
  bool worked = false;
  // NOLINTNEXTLINE(modernize-loop-convert): what arrives may open a port.
  for (std::size_t i = 0; i < opened_.size(); ++i) worked |= opened_[i].queues->poll();
  return worked;
}

Time PortSet::tick(Time now) {
  Time next = never;
  for (const Opened& each : opened_) next = std::min(next, each.queues->tick(now));
  return next;
}

Duration PortSet::arm() {
  Duration span = forever;
  for (Opened& each : opened_) {
    span = std::min(span, each.queues->arm());
    const int wanted = reactor_ ? each.queues->descriptor() : -1;
    if (wanted < 0 && each.watched) reactor_->forget(std::exchange(each.watched, Fd()));
    if (wanted < 0 || each.watched) continue;
    Fd copy(fcntl(wanted, F_DUPFD_CLOEXEC, 0));
    copy && reactor_->watch(copy, EPOLLIN, *this) ? void(each.watched = std::move(copy))
                                                  : void(span = std::min<Duration>(span, 1ms));
  }
  return span;
}

int PortSet::descriptor() const {
  return reactor_ ? reactor_->descriptor() : opened_[0].queues->descriptor();
}

}  // namespace sennit::detail::verbs
