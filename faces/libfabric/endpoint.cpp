#include "endpoint.hpp"

#include <rdma/fi_cm.h>

#include "completion/event_queue.hpp"
#include "memory_region.hpp"
#include "operations/one_sided.hpp"
#include "operations/unsupported_ops.hpp"

namespace sennit::provider {

Endpoint::Endpoint(std::shared_ptr<Shared> domain, sennit::Endpoint opened, const fi_info& info,
                   void* context)
    : Object(std::move(domain), context),
      core_(std::move(opened)),
      caps_(info.caps | or_blank(info.rx_attr).caps) {
  static fi_ops_ep general{.size = sizeof general,
                           .cancel = method<&Endpoint::cancel>,
                           .getopt = method<&Endpoint::get_option>,
                           .setopt = method<&Endpoint::set_option>,
                           .tx_ctx = unsupported,
                           .rx_ctx = unsupported,
                           .rx_size_left = unsupported,
                           .tx_size_left = unsupported};
  static fi_ops_cm naming{.size = sizeof naming,
                          .setname = unsupported,
                          .getname = method<&Endpoint::get_name>,
                          .getpeer = unsupported,
                          .connect = unsupported,
                          .listen = unsupported,
                          .accept = unsupported,
                          .reject = unsupported,
                          .shutdown = unsupported,
                          .join = unsupported};
  ops = &general;
  cm = &naming;
  msg = &message_ops;
  tagged = &tagged_ops;
  rma = &rma_ops;
  atomic = &atomic_ops;
  collective = &no_collectives;
  sending_.default_flags = or_blank(info.tx_attr).op_flags;
  receiving_.default_flags = or_blank(info.rx_attr).op_flags;
}

int Endpoint::bind(::fid* other, std::uint64_t flags) {
  if (Counter* counter = Counter::from(other)) return bind_counter(*counter, flags);
  if (SharedTransmit::from(other) != nullptr) return 0;
  // A context's other half may have been enabled.
  if (enabled_ && (slot_ == nullptr || CompletionQueue::from(other) == nullptr))
    return refuse(FI_EOPBADSTATE, "only a counter or a transmit context can be bound after fi_enable");
  if (CompletionQueue* queue = CompletionQueue::from(other)) return bind_queue(*queue, flags);
  if (EventQueue::from(other) != nullptr) return 0;
  AddressVector* addresses = AddressVector::from(other);
  if (addresses == nullptr)
    return refuse(FI_EINVAL,
                  "fi_ep_bind takes this provider's queues, counters, address vectors and transmit contexts");
  if (addresses_ != nullptr) return refuse(FI_EINVAL, "the endpoint has an address vector already");
  addresses->endpoints.add(*this);
  addresses_ = addresses;
  return 0;
}

int Endpoint::bind_queue(CompletionQueue& queue, std::uint64_t flags) {
  const bool sends = (flags & FI_TRANSMIT) != 0;
  const bool receives = (flags & FI_RECV) != 0;
  if (!sends && !receives)
    return refuse(FI_EBADFLAGS, "bind a completion queue with FI_TRANSMIT, FI_RECV or both");
  if ((sends && sending_.queue != nullptr) || (receives && receiving_.queue != nullptr)) {
    return refuse(FI_EINVAL, "the endpoint has a completion queue for that direction already");
  }
  queue.endpoints.add(*this);
  for (Direction* direction : {sends ? &sending_ : nullptr, receives ? &receiving_ : nullptr}) {
    if (direction == nullptr) continue;
    direction->queue = &queue;
    direction->forced_flags = (flags & FI_SELECTIVE_COMPLETION) != 0 ? 0 : FI_COMPLETION;
  }
  note_plain_calls();
  return enabled_ && sending_.queue != receiving_.queue ? queue.include(*this) : 0;
}

int Endpoint::bind_counter(Counter& counter, std::uint64_t flags) {
  const std::array<std::pair<std::uint64_t, sennit::Counter**>, 6> uses{
      {{FI_SEND, &counts_.sends},
       {FI_RECV, &counts_.receives},
       {FI_WRITE, &counts_.writes},
       {FI_READ, &counts_.reads},
       {FI_REMOTE_WRITE, &counts_.remote_writes},
       {FI_REMOTE_READ, &counts_.remote_reads}}};
  for (const auto& [flag, slot] : uses) {
    if ((flags & flag) != 0 && *slot != nullptr)
      return refuse(FI_EINVAL, "the endpoint has a counter for {} already", spell(flag, FI_TYPE_CAPS));
  }
  counters_.push_back(&counter);
  counter.endpoints.add(*this);
  for (const auto& [flag, slot] : uses) {
    if ((flags & flag) != 0) *slot = &counter.counts;
  }
  if (!enabled_) return 0;
  note_plain_calls();
  if (const int error = counter.include(*this)) return error;
  // A region is given its counters as it is exposed.
  if ((flags & (FI_REMOTE_WRITE | FI_REMOTE_READ)) == 0 || std::ranges::count(shared().endpoints, this) == 0)
    return 0;
  for (const auto& [key, region] : shared().regions) {
    region->revoke_on(*this);
    if (const int error = region->expose_on(*this)) return error;
  }
  return 0;
}

std::vector<Waitable*> Endpoint::waitables() const {
  std::vector<Waitable*> all(counters_.begin(), counters_.end());
  all.insert(all.end(), {sending_.queue, receiving_.queue});
  std::erase(all, nullptr);
  return all;
}

int Endpoint::enable() {
  if (enabled_) return 0;
  if (addresses_ == nullptr) return refuse(FI_ENOAV, "bind an address vector before fi_enable");
  if (sending_.queue == nullptr && receiving_.queue == nullptr && counters_.empty()) {
    return refuse(FI_ENOCQ, "bind a completion queue before fi_enable");
  }
  for (Waitable* waitable : waitables()) {
    if (const int error = waitable->include(*this)) return error;
  }
  enabled_ = true;
  note_plain_calls();
  if ((caps_ & (FI_RMA | FI_ATOMIC)) == 0) return 0;
  shared().endpoints.push_back(this);
  for (const auto& [key, region] : shared().regions) {
    if (const int error = region->expose_on(*this)) return error;
  }
  return 0;
}

void Endpoint::note_plain_calls() {
  // Other threads would read these without the lock.
  if (mutex() != nullptr || !enabled_) return;
  const std::uint64_t flags = receiving_.default_flags;
  plain_injects_ = counts_.sends == nullptr;
  plain_receives_ = counts_.receives == nullptr && !receiving_.quiet(flags) && (flags & FI_MULTI_RECV) == 0;
}

Status Endpoint::expose(MutableBytes memory, RegionOptions options) {
  options.reads = counts_.remote_reads;
  options.writes = counts_.remote_writes;
  return core_.expose(memory, options).status();
}

int Endpoint::adopt(Counter& counter) {
  counters_.push_back(&counter);
  counter.endpoints.add(*this);
  return counter.include(*this);
}

void Endpoint::disown(Counter& counter) {
  if (const auto found = std::ranges::find(counters_, &counter); found != counters_.end())
    counters_.erase(found);
  if (std::ranges::count(counters_, &counter) > 0) return;
  counter.exclude(*this);
  counter.endpoints.remove(*this);
}

bool Endpoint::arm() {
  if (!enabled_) return true;
  const bool armed = core_.arm();
  if (!armed) progress();
  for (Counter* counter : counters_) counter->ring_if_moved();
  return armed;
}

int Endpoint::control(int command, void* argument) {
  if (command == FI_ENABLE) return enable();
  if (command != FI_GETOPSFLAG && command != FI_SETOPSFLAG) return -FI_ENOSYS;
  auto& flags = *static_cast<std::uint64_t*>(argument);
  const std::uint64_t side = flags & (FI_TRANSMIT | FI_RECV);
  if (side != FI_TRANSMIT && side != FI_RECV) return refuse(FI_EINVAL, "give either FI_TRANSMIT or FI_RECV");
  std::uint64_t& defaults = (side == FI_TRANSMIT ? sending_ : receiving_).default_flags;
  if (command == FI_GETOPSFLAG) {
    flags = defaults;
  } else {
    defaults = flags & ~side;
    note_plain_calls();
  }
  return 0;
}

void Endpoint::detach() {
  enabled_ = false;
  if (slot_ != nullptr) *slot_ = nullptr;
  for (const Waitable* waitable : waitables()) waitable->exclude(*this);
  // The regions may be closed while this endpoint is still draining.
  if (std::erase(shared().endpoints, this) > 0) {
    for (const auto& [key, region] : shared().regions) region->revoke_on(*this);
  }
  for (CompletionQueue* queue : {sending_.queue, receiving_.queue}) {
    if (queue != nullptr) queue->endpoints.remove(*this);
  }
  if (addresses_ != nullptr) addresses_->endpoints.remove(*this);
}

int Endpoint::finish() {
  const CloseReport report = core_.close();
  {
    // Not before: the drain still counts.
    const Hold hold(mutex());
    for (Counter* counter : counters_) {
      counter->endpoints.remove(*this);
      counter->ring_if_moved();
    }
  }
  // The log has named them all. One that has closed or died cannot be waiting for what it lacks.
  for (const auto& [peer, reason] : report.unconfirmed) {
    if (reason != Errc::peer_closed && reason != Errc::peer_died) return -error_of(reason);
  }
  return 0;
}

ssize_t Endpoint::cancel(void* context) {
  // A receive that has matched completes as usual, as MPI needs.
  (void)core_.cancel(context, {.only_one = true});
  return 0;
}

int Endpoint::get_name(void* address, std::size_t* size) {
  return copy_address(core_.address(), address, size) ? 0 : -FI_ETOOSMALL;
}

[[gnu::noinline]] Peer Endpoint::resolve(fi_addr_t index) {
  if (const auto [entry, context] = enabled_ ? addresses_->split(index) : std::pair(index, 0UL);
      context != 0) {
    const Peer first = peer_at(entry);
    if (first == any_peer) return any_peer;
    if (directory_.look_up(core_, first, entry)) progress();
    return directory_.find(core_, entry, context);
  }
  const std::optional<Address> address = enabled_ ? addresses_->find(index) : std::nullopt;
  if (!address) return any_peer;
  const Result<Peer> peer = core_.add_peer(*address);
  if (peer.status() == Errc::no_resources) throw std::bad_alloc();
  if (!peer) return any_peer;
  if (address->names_port()) ports_.push_back(index);
  if (index >= peers_.size()) peers_.resize(index + 1, any_peer);
  return peers_[index] = *peer;
}

/// Inlined into the flattened calls, it takes GCC 16 many minutes and gigabytes to compile.
[[gnu::noinline]] int Endpoint::unresolved(fi_addr_t index) const {
  if (!enabled_) return refuse(FI_EOPBADSTATE, "call fi_enable before using the endpoint");
  if (const auto [entry, context] = addresses_->split(index); context != 0 && known_peer(entry) != any_peer)
    return directory_.explain(entry, context);
  if (addresses_->find(index))
    return refuse(FI_EINVAL, "entry {} of the address vector has no port; give a service", index);
  return refuse(FI_EINVAL, "the address vector has no entry {}", index);
}

void Endpoint::forget(fi_addr_t index) {
  if (index < peers_.size()) peers_[index] = any_peer;
  directory_.forget(core_, index);
}

void Endpoint::forget_ports() {
  for (const fi_addr_t index : ports_) forget(index);
  ports_.clear();
}

[[gnu::noinline]] ssize_t Endpoint::failure(const Status& status) noexcept try {
  const Errc code = status.code();
  // libfabric's codes say little, so the reason is logged, but not again for each of a run of failures.
  const bool routine =
      code == Errc::busy || code == Errc::truncated || code == Errc::cancelled || code == Errc::not_found;
  if (!routine) forget_ports();
  if (!routine && std::exchange(last_logged_, code) != code) {
    say(LogLevel::warn, fmt::format("an operation failed: {}", status.message()));
  }
  return -error_of(code);
} catch (const std::bad_alloc&) {
  return -error_of(status.code());
}

[[gnu::noinline]] void Endpoint::keep(const Completion& done) {
  if (done.status != Errc::ok && directory_.takes(done)) return;
  if (done.status != Errc::ok) failure(done.status);
  if (const auto split = splits_.find(done.context); split != splits_.end())
    return end_parts(*split->second, 1, done);
  CompletionQueue* queue = queue_for(done);
  if (queue == nullptr) return;
  Entry entry{translate(done), done.cut, done.status, source_of(done)};
  if (reports_unknown() && done.status == Errc::ok && !is_outbound(done) &&
      entry.source == FI_ADDR_NOTAVAIL) {
    if (const Result<Address> address = core_.address_of(done.peer)) {
      entry.status = Errc::not_found;
      entry.unknown = std::make_unique<Address>(*address);
    }
  }
  queue->keep(std::move(entry));
}

void Endpoint::end_parts(Split& split, std::size_t count, const Completion& done) {
  split.size += done.size;
  if (split.status == Errc::ok) split.status = done.status;
  if ((split.parts_left -= count) > 0) return;
  const auto owner = splits_.extract(&split);
  if (split.counter != nullptr)
    ++(split.status == Errc::ok ? split.counter->succeeded : split.counter->failed);
  if (split.quiet && split.status == Errc::ok) return;
  Completion whole = done;
  whole.context = split.context;
  whole.status = split.status;
  whole.size = split.size;
  keep(whole);
}

void Endpoint::progress() {
  if (!enabled_) return;
  for (const Completion& done : poll(0)) keep(done);
}

fi_addr_t Endpoint::source_of(const Completion& done) {
  if ((caps_ & FI_SOURCE) == 0 || is_outbound(done) || addresses_ == nullptr) return FI_ADDR_NOTAVAIL;
  const Result<Address> address = core_.address_of(done.peer);
  const fi_addr_t index = address ? addresses_->index_of(*address) : FI_ADDR_NOTAVAIL;
  if (index != FI_ADDR_NOTAVAIL) return index;
  // It may have spoken before it was found at its port.
  for (const fi_addr_t port : ports_) {
    const Result<Peer> peer = core_.add_peer(addresses_->find(port).value_or(Address()));
    if (peer && *peer == done.peer) return port;
  }
  return index;
}

}  // namespace sennit::provider
