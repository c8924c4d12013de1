#include "link/verbs/device.hpp"

#include <endian.h>
#include <fcntl.h>
#include <fmt/format.h>

#include <bit>

namespace sennit::detail::verbs {
namespace {

int query_port(ibv_context* context, std::uint8_t number, ibv_port_attr& attributes) {
  // The exported function fills in the start of the struct, as far as `flags`.
  return ibv().query_port(context, number, reinterpret_cast<_compat_ibv_port_attr*>(&attributes));
}

}  // namespace

std::vector<Port> list_ports(ibv_context* context) {
  std::vector<Port> ports;
  constexpr int most_gids = 256;  // An address names one in a byte.
  ibv_device_attr device{};
  if (ibv().query_device(context, &device) != 0) return ports;
  for (int number = 1; number <= device.phys_port_cnt; ++number) {
    Port port{context->device->name, static_cast<std::uint8_t>(number), {}, {}, {}};
    if (query_port(context, port.number, port.attributes) != 0) continue;
    const int gids =
        port.attributes.state == IBV_PORT_ACTIVE ? std::min(port.attributes.gid_tbl_len, most_gids) : 0;
    for (std::uint32_t index = 0; std::cmp_less(index, gids); ++index) {
      if (ibv_gid_entry entry{}; ibv().query_gid(context, port.number, index, &entry, 0, sizeof entry) == 0)
        port.gids.push_back(entry);
    }
    for (int index = 0; gids > 0 && index < port.attributes.pkey_tbl_len; ++index) {
      __be16 key = 0;
      port.partitions.push_back(ibv().query_pkey(context, port.number, index, &key) == 0 ? be16toh(key) : 0);
    }
    ports.push_back(std::move(port));
  }
  return ports;
}

Result<std::shared_ptr<Device>> Device::open(ibv_device* hardware, const Choice& choice, std::size_t place) {
  auto device = std::make_shared<Device>();
  device->place = static_cast<std::uint16_t>(place);
  device->choice = choice;
  device->context.reset(ibv().open_device(hardware));
  if (device->context == nullptr) return verbs_failure("open " + choice.device);
  if (const int error = ibv().query_device(device->context.get(), &device->limits); error != 0)
    return verbs_failure("query " + device->choice.device, error);
  if (fcntl(device->context->async_fd, F_SETFL, O_NONBLOCK) != 0) return verbs_failure("watch for events");
  device->domain.reset(ibv().alloc_pd(device->context.get()));
  if (device->domain == nullptr) return verbs_failure("allocate a protection domain");
  return device;
}

void Device::read_events(Time now, const Settings& settings, Log& log) {
  if (now < next_look_) return;
  next_look_ = now + 250ms;
  bool moved = false;
  for (ibv_async_event event{}; ibv().get_async_event(context.get(), &event) == 0;) {
    ibv().ack_async_event(&event);
    LogLevel level = LogLevel::debug;
    switch (event.event_type) {
      case IBV_EVENT_PORT_ERR:
      case IBV_EVENT_PORT_ACTIVE:
      case IBV_EVENT_LID_CHANGE:
      case IBV_EVENT_GID_CHANGE:
      case IBV_EVENT_PKEY_CHANGE:
        if (event.element.port_num != choice.port) continue;
        level = event.event_type == IBV_EVENT_PORT_ERR ? LogLevel::warn : LogLevel::info;
        moved = true;
        break;
      case IBV_EVENT_DEVICE_FATAL:
      case IBV_EVENT_CQ_ERR:
      case IBV_EVENT_SRQ_ERR: level = LogLevel::warn; break;
      default: break;
    }
    log.say(level, "{}:{} reports: {}", choice.device, choice.port, ibv().event_type_str(event.event_type));
  }
  if (moved) follow_address(settings);
}

bool Device::is_active() const {
  ibv_port_attr attributes{};
  return query_port(context.get(), choice.port, attributes) == 0 && attributes.state == IBV_PORT_ACTIVE;
}

void Device::follow_address(const Settings& settings) {
  std::vector<Port> ports = list_ports(context.get());
  std::erase_if(ports, [&](const Port& each) { return each.number != choice.port; });
  // A port may come back before its IP address does, and peers can use no other kind of GID.
  for (Port& port : ports) keep_gids_like(choice, port);
  const Result<std::vector<Choice>> chosen = choose_ports(ports, settings);
  if (!chosen) return;
  const Choice* present = chosen->data();
  choice.gid_index = present->gid_index;
  choice.partition_index = present->partition_index;
  choice.address.gid = present->address.gid;
  choice.address.lid = present->address.lid;
  choice.address.partition = present->address.partition;
}

Owned<ibv_mr> Device::register_memory(Bytes memory, int access, GpuMemory* gpu) const {
  // A kernel or a device that lacks relaxed ordering ignores the flag.
  return register_in_order(memory, gpu, access | IBV_ACCESS_RELAXED_ORDERING);
}

Owned<ibv_mr> Device::register_in_order(Bytes memory, GpuMemory* gpu, int access) const {
  const auto address = reinterpret_cast<std::uintptr_t>(memory.data());
  if (gpu == nullptr)
    return Owned<ibv_mr>(ibv().reg_mr_iova2(domain.get(), const_cast<std::byte*>(memory.data()),
                                            memory.size(), address, static_cast<unsigned>(access)));
  const std::optional<GpuMemory::Dmabuf> dmabuf = gpu->export_dmabuf(memory);
  errno = EOPNOTSUPP;
  if (!dmabuf) return nullptr;
  const Fd file(dmabuf->descriptor);
  return Owned<ibv_mr>(
      ibv().reg_dmabuf_mr(domain.get(), dmabuf->offset, memory.size(), address, file.get(), access));
}

Status Device::find_route(const PortAddress& to, const std::function<Status()>& connect) {
  const Time start = SystemClock().now();
  std::erase_if(unrouted_, [&](const auto& each) { return each.second <= start; });
  const std::pair<std::uint64_t, std::uint64_t> gid(to.gid.global.subnet_prefix, to.gid.global.interface_id);
  if (unrouted_.contains(gid)) return verbs_failure("find a route", ETIMEDOUT);
  Status connected = connect();
  if (!connected) unrouted_[gid] = start + 5 * (SystemClock().now() - start);
  return connected;
}

Owned<ibv_mr> Device::register_for_peers(Bytes memory, int access, std::uint64_t& address) const {
  constexpr std::uint64_t unit = 1 << 30;  // The largest page, within which the two addresses must agree.
  address = (1 + units_used % (1ULL << 32)) * unit + reinterpret_cast<std::uintptr_t>(memory.data()) % unit;
  units_used += memory.size() / unit + 2;
  return Owned<ibv_mr>(ibv().reg_mr_iova2(domain.get(), const_cast<std::byte*>(memory.data()), memory.size(),
                                          address, static_cast<unsigned>(access)));
}

PacketPool::Registrar Device::registrar() const {
  return [this](MutableBytes memory) -> Result<PacketPool::Registration> {
    Owned<ibv_mr> region = register_memory(memory, IBV_ACCESS_LOCAL_WRITE);
    if (region == nullptr) return verbs_failure("register memory");
    return PacketPool::Registration(std::move(region));
  };
}

Result<Owned<ibv_qp>> Device::create_pair(ibv_qp_init_attr& wanted) const {
  // No attribute says how much a device takes inline.
  for (const std::uint32_t room : {most_inline, 64U, 0U}) {
    ibv_qp_init_attr attributes = wanted;
    attributes.cap.max_inline_data = room;
    if (Owned<ibv_qp> pair{ibv().create_qp(domain.get(), &attributes)}) {
      wanted.cap.max_inline_data = std::min(attributes.cap.max_inline_data, most_inline);
      return pair;
    }
  }
  return verbs_failure("create a queue pair");
}

Status Completions::open(const Device& device, std::size_t capacity) {
  channel_.reset(ibv().create_comp_channel(device.context.get()));
  if (channel_ == nullptr || fcntl(channel_->fd, F_SETFL, O_NONBLOCK) != 0)
    return verbs_failure("create a completion channel");
  queue_.reset(ibv().create_cq(device.context.get(), static_cast<int>(capacity), nullptr, channel_.get(), 0));
  return queue_ != nullptr ? Status() : verbs_failure("create a completion queue");
}

Duration Completions::arm() {
  ibv_cq* queue = nullptr;
  void* context = nullptr;
  while (ibv().get_cq_event(channel_.get(), &queue, &context) == 0) ibv().ack_cq_events(queue, 1);
  return ibv_req_notify_cq(queue_.get(), 0) == 0 ? forever : 1ms;
}

Status Buffers::grow(PacketPool& pool, std::size_t count) {
  if (count <= size()) return {};
  packets_.reserve(std::bit_ceil(count));
  requests_.reserve(packets_.capacity());
  spent_.reserve(packets_.capacity());
  if (Status reserved = pool.reserve(count - size()); !reserved) return reserved;
  while (size() < count) {
    recycle(size());
    requests_.push_back({{}, piece_of(packets_.emplace_back(pool.take()))});
  }
  return {};
}

}  // namespace sennit::detail::verbs
