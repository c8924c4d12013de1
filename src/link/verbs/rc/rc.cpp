#include "link/verbs/rc/rc.hpp"

#include <fmt/format.h>

#include <bit>
#include <thread>

#include "link/verbs/rc/rc_path.hpp"

namespace sennit::detail::verbs {
namespace {

/// The NIC's timeout is 4.096 us times 2 to this power, and 0 means none.
std::uint8_t timeout_code(Duration timeout) {
  if (timeout == forever) return 0;
  const auto units = static_cast<std::uint64_t>(std::max<Duration::rep>(timeout / 4096ns, 2));
  return static_cast<std::uint8_t>(std::min(static_cast<int>(std::bit_width(units - 1)), 31));
}

std::uint8_t reads_at_once(int device_limit) { return static_cast<std::uint8_t>(std::min(device_limit, 16)); }

}  // namespace

RcAddress RcAddress::of(const Device& device, const ibv_qp& pair, std::uint32_t random,
                        std::uint32_t loans_key) {
  return {device.choice.address, pair.qp_num, random & 0xffffff, reads_at_once(device.limits.max_qp_rd_atom),
          device.place,          loans_key};
}

Status connect_pair(const Device& device, ibv_qp& pair, const RcAddress& own, const RcAddress& to,
                    Duration timeout) {
  const Result<ibv_ah_attr> path = route(device.choice, to.port);
  if (!path) return path.status();
  ibv_qp_attr wanted{};
  wanted.port_num = device.choice.port;
  wanted.pkey_index = device.choice.partition_index;
  wanted.qp_access_flags = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE;
  if (device.limits.atomic_cap != IBV_ATOMIC_NONE) wanted.qp_access_flags |= IBV_ACCESS_REMOTE_ATOMIC;
  wanted.ah_attr = *path;
  wanted.path_mtu = static_cast<ibv_mtu>(std::min(to.port.mtu, own.port.mtu));
  wanted.dest_qp_num = to.pair;
  wanted.rq_psn = to.first_packet;
  wanted.sq_psn = own.first_packet;
  wanted.max_dest_rd_atomic = static_cast<std::uint8_t>(own.reads);
  wanted.max_rd_atomic = static_cast<std::uint8_t>(
      std::min<std::uint32_t>(to.reads, reads_at_once(device.limits.max_qp_init_rd_atom)));
  wanted.min_rnr_timer = 12;
  wanted.timeout = timeout_code(timeout);
  wanted.rnr_retry = 7;
  wanted.retry_cnt = 6;  // Soft-RoCE takes 7 for never.
  constexpr std::array<std::pair<ibv_qp_state, int>, 3> steps{
      {{IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS},
       {IBV_QPS_RTR, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                         IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER},
       {IBV_QPS_RTS,
        IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC}}};
  for (const auto& [state, mask] : steps) {
    wanted.qp_state = state;
    if (const int error = ibv().modify_qp(&pair, &wanted, mask | IBV_QP_STATE); error != 0)
      return verbs_failure(state == IBV_QPS_RTR ? "find a route" : "connect a queue pair", error);
  }
  return {};
}

Result<std::unique_ptr<RcPair>> RcPair::create(RcTransport& transport, Handler* handler, std::size_t depth,
                                               bool receives) {
  ibv_qp_init_attr wanted{};
  wanted.send_cq = wanted.recv_cq = transport.completions_.queue();
  wanted.srq = receives ? transport.receives_.get() : nullptr;
  wanted.cap = {static_cast<std::uint32_t>(depth), receives ? 0U : 1U, 1, receives ? 0U : 1U, 0};
  wanted.qp_type = IBV_QPT_RC;
  Result<Owned<ibv_qp>> made = transport.device->create_pair(wanted);
  if (!made) return made.status();
  auto pair = std::make_unique<RcPair>(transport, std::move(*made), wanted.cap.max_inline_data);
  if (handler != nullptr) transport.handlers_[pair->address_.pair] = handler;
  return pair;
}

RcPair::RcPair(RcTransport& transport, Owned<ibv_qp> pair, std::size_t most_inline)
    : transport_(transport),
      pair_(std::move(pair)),
      most_inline_(most_inline),
      address_(RcAddress::of(*transport.device, *pair_, transport.random_.draw<std::uint32_t>(),
                             transport.loans.key())),
      first_work_(is_send | ++transport.pairs_made_ << 40) {}

RcPair::~RcPair() { transport_.handlers_.erase(address_.pair); }

Status RcPair::connect(const RcAddress& to) {
  Status connected = connect_pair(*transport_.device, *pair_, address_, to, transport_.settings.rc_timeout);
  if (connected) mtu_ = bytes_in(std::min(to.port.mtu, address_.port.mtu));
  return connected;
}

Status RcPair::post(ibv_send_wr& chain) {
  ibv_send_wr* refused = nullptr;
  const int error = ibv_post_send(pair_.get(), &chain, &refused);
  return error == 0 ? Status() : verbs_failure("post a send", error);
}

void RcPair::flush() {
  ibv_qp_attr wanted{};
  wanted.qp_state = IBV_QPS_ERR;
  ibv().modify_qp(pair_.get(), &wanted, IBV_QP_STATE);
}

void RcPair::stop() {
  flush();
  transport_.handlers_.erase(address_.pair);
}

std::optional<std::uint32_t> RcPair::close() {
  flush();
  ibv_qp_attr attributes{};
  ibv_qp_init_attr ignored{};
  if (ibv().query_qp(pair_.get(), &attributes, IBV_QP_RQ_PSN, &ignored) != 0) return std::nullopt;
  return attributes.rq_psn;
}

Result<std::unique_ptr<PortQueues>> RcTransport::open(std::shared_ptr<Device> device, PortSet& set) {
  auto transport = std::make_unique<RcTransport>(std::move(device), set);
  if (Status started = transport->start(); !started) return started;
  return std::unique_ptr<PortQueues>(std::move(transport));
}

Status RcTransport::start() {
  constexpr std::size_t shared = pooled_buffers + Completions::batch;
  // A side pair that has been replaced may have left its completions behind.
  constexpr std::size_t completions_each = RcCredit::buffers + send_depth + 2 * offload_depth;
  const auto most = [&](int limit, std::size_t each) {
    return (std::max(static_cast<std::size_t>(limit), shared) - shared) / each;
  };
  const std::size_t most_peers = std::min(most(device->limits.max_cqe, completions_each),
                                          most(device->limits.max_srq_wr, RcCredit::buffers));
  if (settings.rc_peers > most_peers) {
    return {Errc::no_resources, fmt::format("SENNIT_RC_PEERS is {}, but the queues of {} have room for {}",
                                            settings.rc_peers, device->choice.device, most_peers)};
  }
  const std::size_t capacity = shared + settings.rc_peers * completions_each;
  if (Status opened = completions_.open(*device, capacity); !opened) return opened;
  taken_.reserve(capacity + Completions::batch);
  ibv_srq_init_attr wanted{};
  wanted.attr = {static_cast<std::uint32_t>(shared + settings.rc_peers * RcCredit::buffers), 1, 0};
  receives_.reset(ibv().create_srq(device->domain.get(), &wanted));
  if (receives_ == nullptr) return verbs_failure("create a shared receive queue");
  remains_.reserve(settings.rc_peers);
  if (Status started = loans.start(*device); !started) return started;
  return post_buffers(1);
}

/// A batch more than there is credit for, since credit is given back before that batch is posted again.
Status RcTransport::post_buffers(std::size_t for_connections) {
  constexpr std::size_t for_sending = 8;
  const std::size_t count = pooled_buffers + Completions::batch + for_connections * RcCredit::buffers;
  if (count > buffers_.size()) {
    if (Status reserved = packets.reserve(count - buffers_.size() + for_sending); !reserved) return reserved;
    if (Status grown = buffers_.grow(packets, count); !grown) return grown;
  }
  const int error = buffers_.repost(
      [&](auto* chain, auto** refused) { return ibv_post_srq_recv(receives_.get(), chain, refused); });
  return error == 0 ? Status() : verbs_failure("post a receive", error);
}

Result<std::unique_ptr<Path>> RcTransport::open_path(Path::Owner& owner) {
  if (set.at_capacity() || connections >= settings.rc_peers)
    return Status(Errc::no_resources, "it is at its SENNIT_RC_PEERS");
  if (Status posted = post_buffers(connections + 1); !posted) return posted;
  return RcPath::create(owner, *this);
}

void RcTransport::count_paths(int change) {
  connections += static_cast<std::size_t>(change);
  set.rc_paths += static_cast<std::size_t>(change);
}

void RcTransport::await(std::uint32_t pair, std::uint64_t work) noexcept {
  // Only a device that has died takes this long, and that writes nothing.
  const Time deadline = SystemClock().now() + 2s;
  for (std::size_t next = handed_on_; SystemClock().now() < deadline; std::this_thread::yield()) {
    for (; next < taken_.size(); ++next) {
      if (taken_[next].qp_num == pair && taken_[next].wr_id == work) return;
    }
    const auto polled =
        taken_.size() + Completions::batch <= taken_.capacity() ? completions_.poll() : std::nullopt;
    if (!polled) return;
    taken_.insert(taken_.end(), polled->begin(), polled->end());
  }
}

bool RcTransport::poll() {
  if (connections == 0) return false;
  if (taken_.empty()) {
    const auto polled = completions_.poll();
    if (!polled || polled->size() < Completions::batch) ++times_emptied_;
    // What cannot be polled is never acknowledged, which is how the streams find out.
    if (!polled || polled->empty()) return false;
    taken_.assign(polled->begin(), polled->end());
  }
  while (handed_on_ < std::min(taken_.size(), Completions::batch)) {
    const ibv_wc done = taken_[handed_on_++];
    const bool received = (done.wr_id & is_send) == 0;
    const bool has_bytes = received && done.status == IBV_WC_SUCCESS;
    if (const auto found = handlers_.find(done.qp_num); found != handlers_.end())
      found->second->on_completion(done,
                                   has_bytes ? buffers_.bytes(done.wr_id).first(done.byte_len) : Bytes());
    if (received) buffers_.recycle(done.wr_id);
  }
  taken_.erase(taken_.begin(), taken_.begin() + static_cast<std::ptrdiff_t>(std::exchange(handed_on_, 0)));
  if (const Status posted = post_buffers(0); !posted)
    log.warn("rc is short of buffers: {}", posted.message());
  return true;
}

Time RcTransport::tick(Time now) {
  device->read_events(now, settings, log);
  for (const auto& each : remains_) each->since = std::min(each->since, now);
  std::erase_if(remains_, [&](const auto& each) { return now >= each->since + flushing; });
  return remains_.empty() ? never : remains_.front()->since + flushing;
}

}  // namespace sennit::detail::verbs
