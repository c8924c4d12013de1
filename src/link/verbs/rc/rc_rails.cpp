#include "link/verbs/rc/rc_rails.hpp"

namespace sennit::detail::verbs {

struct RcRails::Message {
  ControlKind kind;
  std::uint32_t rail = 0;
  Proposer proposer{};
  RcAddress address{};
};

RcRails::Rail::Rail(RcRails& its, RcTransport& queues, std::uint32_t name)
    : ReadLane(queues), rails(its), id(name) {
  ++transport.connections;
}

void RcRails::Rail::post_read(ibv_send_wr& request) {
  request.wr_id = work;
  refused = !pair->post(request);
}

void RcRails::Rail::break_off(const char* why) {
  if (pair == nullptr) return;
  pair.reset();
  rails.reader_.remove(*this);
  rails.owner_.schedule();
  reason = why;
}

void RcRails::Rail::on_completion(const ibv_wc& done, Bytes /*bytes*/) {
  if (done.wr_id != work) return;
  if (done.status != IBV_WC_SUCCESS) return break_off(ibv().wc_status_str(done.status));
  std::exchange(proved, true) ? rails.reader_.on_part(*this) : rails.owner_.schedule();
}

bool RcRails::may_use(std::size_t place) const {
  const std::vector<Choice>& ports = first_.transport.set.ports();
  const std::size_t own = first_.transport.device->place;
  return place != own && ports[place].grade() == ports[own].grade() &&
         std::ranges::none_of(rails_,
                              [&](const Rail& rail) { return rail.transport.device->place == place; });
}

RcRails::Rail* RcRails::open_rail(std::size_t place, std::uint32_t id) {
  const Result<PortQueues*> queues = first_.transport.set.queues_on(place);
  if (!queues) return nullptr;
  auto& transport = static_cast<RcTransport&>(**queues);
  if (transport.connections >= transport.settings.rc_peers) return nullptr;
  Rail& rail = rails_.emplace_back(*this, transport, id);
  Result<std::unique_ptr<RcPair>> pair = RcPair::create(transport, &rail, RcTransport::read_depth, false);
  if (!pair) {
    rails_.pop_back();
    return nullptr;
  }
  rail.pair = std::move(*pair);
  rail.work = rail.pair->first_work();
  return &rail;
}

/// On RoCE the kernel may wait a second for a MAC address that never comes, while no peer is served.
bool RcRails::connect(Rail& rail, const RcAddress& to) {
  const Time start = SystemClock().now();
  rail.peer = to;
  if (to.place >= max_ports || start < rail.transport.next_rail) return false;
  if (rail.pair->connect(to)) return true;
  rail.transport.next_rail = start + 600 * (SystemClock().now() - start);
  return false;
}

void RcRails::want() {
  constexpr Duration interval = 5s;
  if (first_.transport.set.ports().size() == 1) return;
  const Time now = SystemClock().now();
  if (now < next_try_) return;
  next_try_ = now + interval;
  leading_ ? ask() : owner_.send_control(bytes_of(Message{ControlKind::want_rails}));
}

void RcRails::ask() {
  const std::vector<Choice>& ports = first_.transport.set.ports();
  for (std::size_t place = 0; place < ports.size(); ++place) {
    if (const Rail* rail = may_use(place) ? open_rail(place, ++asked_) : nullptr)
      owner_.send_control(bytes_of(Message{ControlKind::ask_rail, rail->id, Proposer::of(ports[place], false),
                                           rail->pair->address()}));
  }
}

void RcRails::on_ask(const Message& message) {
  const std::vector<Choice>& ports = first_.transport.set.ports();
  std::vector<std::size_t> places = match_ports(ports, message.proposer);
  // Each port is to have a rail, so the nearest has no claim to come before the namesake.
  std::ranges::stable_sort(places, {}, [&](std::size_t place) {
    return std::pair(!share_subnet(ports[place].address, message.proposer.address),
                     Proposer::of(ports[place], false).name != message.proposer.name);
  });
  const auto place = std::ranges::find_if(places, [&](std::size_t each) { return may_use(each); });
  Rail* rail = place != places.end() ? open_rail(*place, message.rail) : nullptr;
  if (rail == nullptr) return owner_.send_control(bytes_of(Message{ControlKind::drop_rail, message.rail}));
  if (!connect(*rail, message.address)) return rail->break_off("there is no route");
  owner_.send_control(bytes_of(Message{ControlKind::give_rail, rail->id, {}, rail->pair->address()}));
}

void RcRails::on_control(Bytes bytes) {
  Message message{};
  if (!take(bytes, message)) return;
  if (message.kind == ControlKind::want_rails && leading_) return want();
  if (message.kind == ControlKind::ask_rail) return on_ask(message);
  const auto rail = std::ranges::find(rails_, message.rail, &Rail::id);
  if (rail == rails_.end() || rail->pair == nullptr) return;
  if (message.kind == ControlKind::give_rail) {
    ibv_send_wr probe{};  // An empty write needs no key and no buffer.
    probe.wr_id = rail->work;
    probe.opcode = IBV_WR_RDMA_WRITE;
    probe.send_flags = IBV_SEND_SIGNALED;
    if (!connect(*rail, message.address) || !rail->pair->post(probe)) rail->break_off("there is no route");
  } else if (message.kind == ControlKind::use_rail) {
    rail->proved = true;
    owner_.schedule();
  } else if (message.kind == ControlKind::drop_rail) {
    rail->break_off("the peer has dropped it");
  }
}

void RcRails::advance() {
  std::erase_if(rails_, [&](Rail& rail) {
    const std::string& port = rail.transport.device->choice.device;
    if (rail.pair == nullptr) {
      rail.transport.log.say(rail.announced ? LogLevel::info : LogLevel::debug, "rc has no rail on {}: {}",
                             port, rail.reason);
      owner_.send_control(bytes_of(Message{ControlKind::drop_rail, rail.id}));
    } else if (rail.proved && !std::exchange(rail.announced, true)) {
      rail.transport.log.info("rc has a rail on {}", port);
      reader_.add(rail);
      if (leading_) owner_.send_control(bytes_of(Message{ControlKind::use_rail, rail.id}));
    }
    return rail.pair == nullptr;
  });
}

void RcRails::add_registrations(RegisteredMemory& memory, Loans::Registrations& registrations) {
  for (const Rail& rail : rails_) {
    if (rail.proved) registrations[rail.transport.device->place] = rail.transport.registrar.for_reads(memory);
  }
}

void RcRails::close() {
  for (Rail& rail : rails_) rail.break_off("");
  rails_.clear();
}

}  // namespace sennit::detail::verbs
