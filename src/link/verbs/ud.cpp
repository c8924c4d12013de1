#include "link/verbs/ud.hpp"

#include "base/crypto/crypto.hpp"
#include "link/datagram/datagram_path.hpp"

namespace sennit::detail::verbs {
namespace {

constexpr std::size_t send_depth = 256;
constexpr std::size_t signal_interval = 32;
constexpr Duration restart_delay = 100ms;
constexpr std::uint32_t queue_key = 0x53454e4e;

struct UdAddress {
  PortAddress port;
  std::uint64_t pair;
};

class UdTransport final : public PortQueues {
 public:
  UdTransport(std::shared_ptr<Device> device, const Host& host)
      : device_(std::move(device)), settings_(host.settings), log_(host.log) {}
  Status open();

  Result<std::unique_ptr<Path>> open_path(Path::Owner& owner) override;
  bool poll() override { return !idle() && take_completions(); }
  Time tick(Time now) override;
  Duration arm() override { return idle() ? forever : completions_.arm(); }
  [[nodiscard]] int descriptor() const override { return idle() ? -1 : completions_.descriptor(); }

 private:
  class UdPath final : public DatagramPath {
   public:
    UdPath(Owner& owner, UdTransport& transport)
        : DatagramPath(owner, transport.demux_), transport_(transport) {}

   private:
    [[nodiscard]] Bytes address() const override { return bytes_of(transport_.address_); }
    Status reach(Bytes address) override;
    bool post(const Packet& packet) override { return transport_.post(packet, handle_, pair_); }
    void ring() override { transport_.ring(); }

    UdTransport& transport_;
    std::shared_ptr<ibv_ah> handle_;
    std::uint32_t pair_ = 0;
  };

  /// A place in the send queue, with what must last until it completes.
  struct Slot {
    ibv_send_wr work;
    ibv_sge piece;
    Packet packet;
    std::shared_ptr<ibv_ah> handle;
  };

  [[nodiscard]] bool idle() const { return demux_.empty(); }
  Slot& slot(std::uint64_t number) { return slots_[number % send_depth]; }
  int start();
  void plan_restart() { restart_at_ = std::min(restart_at_, clock_.now() + restart_delay); }
  void restart();
  int move_to(ibv_qp_state state);
  int repost() {
    return buffers_.repost(
        [&](auto* chain, auto** refused) { return ibv_post_recv(pair_.get(), chain, refused); });
  }
  bool post(const Packet& packet, const std::shared_ptr<ibv_ah>& handle, std::uint32_t pair);
  void ring();
  bool take_completions();
  void complain(std::string_view why);

  std::shared_ptr<Device> device_;
  const Settings& settings_;
  Log& log_;
  SystemClock clock_;
  SystemRandom random_;
  PacketPool outgoing_{bytes_in(device_->choice.address.mtu), device_->registrar()};
  PacketPool incoming_{outgoing_.packet_size() + sizeof(ibv_grh), device_->registrar()};
  Demux demux_{outgoing_, clock_, random_, true};
  std::size_t receive_depth_ =
      std::min(Demux::most_buffers, static_cast<std::size_t>(device_->limits.max_qp_wr));
  Buffers buffers_;
  std::vector<Slot> slots_{send_depth};
  Completions completions_;
  Owned<ibv_qp> pair_;
  UdAddress address_{};
  std::uint16_t partition_index_ = 0;
  std::size_t most_inline_ = 0;
  // Counts of work requests.
  std::uint64_t prepared_ = 0;
  std::uint64_t posted_ = 0;
  std::uint64_t signalled_ = 0;
  std::uint64_t completed_ = 0;
  Time restart_at_ = never;
  bool complained_ = false;
};

Status UdTransport::UdPath::reach(Bytes address) {
  UdAddress theirs{};
  if (!take(address, theirs)) return Errc::protocol_error;
  Device& device = *transport_.device_;
  Result<ibv_ah_attr> path = route(device.choice, theirs.port);
  if (!path) return path.status();
  pair_ = static_cast<std::uint32_t>(theirs.pair);
  return device.find_route(theirs.port, [&] {
    Owned<ibv_ah> handle(ibv().create_ah(device.domain.get(), &*path));
    if (handle == nullptr) return verbs_failure("find a route");
    handle_ = std::move(handle);
    return Status();
  });
}

Result<std::unique_ptr<Path>> UdTransport::open_path(Path::Owner& owner) {
  auto path = std::make_unique<UdPath>(owner, *this);
  // With fewer buffers, more is lost and sent again.
  if (const Status grown = buffers_.grow(incoming_, std::min(demux_.buffers_wanted(), receive_depth_));
      !grown)
    log_.say(LogLevel::debug, "ud is short of buffers: {}", grown.message());
  if (const int error = repost(); error != 0) complain(verbs_failure("post a receive", error).message());
  return std::unique_ptr<Path>(std::move(path));
}

Status UdTransport::open() {
  // Every work request can complete, and the completion queue has room for them all.
  if (Status opened = completions_.open(*device_, send_depth + receive_depth_); !opened) return opened;
  ibv_qp_init_attr wanted{};
  wanted.send_cq = wanted.recv_cq = completions_.queue();
  wanted.cap = {send_depth, static_cast<std::uint32_t>(receive_depth_), 1, 1, 0};
  wanted.qp_type = IBV_QPT_UD;
  Result<Owned<ibv_qp>> pair = device_->create_pair(wanted);
  if (!pair) return pair.status();
  pair_ = std::move(*pair);
  most_inline_ = wanted.cap.max_inline_data;
  address_ = {device_->choice.address, pair_->qp_num};
  if (Status grown = buffers_.grow(incoming_, std::min(demux_.buffers_wanted(), receive_depth_)); !grown)
    return grown;
  if (Status reserved = outgoing_.reserve(DatagramPath::window); !reserved) return reserved;
  const int error = start();
  return error == 0 ? Status() : verbs_failure("start a queue pair", error);
}

int UdTransport::start() {
  partition_index_ = device_->choice.partition_index;
  for (const ibv_qp_state state : {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS}) {
    if (const int error = move_to(state); error != 0) return error;
  }
  return repost();
}

/// A reset keeps the pair's number, so peers need not be told. What the pair held is as good as lost.
void UdTransport::restart() {
  int error = move_to(IBV_QPS_RESET);
  if (error == 0) {
    for (Slot& each : slots_) each = {};
    completed_ = signalled_ = posted_ = prepared_;
    buffers_.recycle_all();
    error = start();
  }
  restart_at_ = error == 0 ? never : clock_.now() + restart_delay;
  if (error != 0) complain(verbs_failure("restart a queue pair", error).message());
}

Time UdTransport::tick(Time now) {
  device_->read_events(now, settings_, log_);
  address_.port = device_->choice.address;
  if (partition_index_ != device_->choice.partition_index) plan_restart();
  if (now >= restart_at_) {
    while (take_completions()) {
      // The failed pair's completions must not be taken for the new ones'.
    }
    restart();
  }
  return restart_at_;
}

int UdTransport::move_to(ibv_qp_state state) {
  ibv_qp_attr attributes{};
  attributes.qp_state = state;
  attributes.port_num = device_->choice.port;
  attributes.pkey_index = partition_index_;
  attributes.qkey = queue_key;
  int mask = IBV_QP_STATE;
  if (state == IBV_QPS_INIT) mask |= IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY;
  if (state == IBV_QPS_RTS && pair_->state == IBV_QPS_RTR) mask |= IBV_QP_SQ_PSN;
  return ibv().modify_qp(pair_.get(), &attributes, mask);
}

bool UdTransport::post(const Packet& packet, const std::shared_ptr<ibv_ah>& handle, std::uint32_t pair) {
  if (prepared_ - completed_ == send_depth) return false;
  Slot& next = slot(prepared_);
  next = {{}, piece_of(packet), packet, handle};
  next.work.wr_id = is_send | prepared_;
  next.work.sg_list = &next.piece;
  next.work.num_sge = 1;
  next.work.opcode = IBV_WR_SEND;
  next.work.send_flags = next.piece.length <= most_inline_ ? IBV_SEND_INLINE : 0;
  next.work.wr.ud = {handle.get(), pair, queue_key};
  if (prepared_ > posted_) slot(prepared_ - 1).work.next = &next.work;
  ++prepared_;
  return true;
}

void UdTransport::ring() {
  if (prepared_ == posted_) return;
  bool holds_packet = false;
  for (std::uint64_t i = posted_; i < prepared_; ++i) holds_packet |= slot(i).piece.length > most_inline_;
  const bool signalled = holds_packet || prepared_ - signalled_ >= signal_interval;
  if (signalled) slot(prepared_ - 1).work.send_flags |= IBV_SEND_SIGNALED;
  ibv_send_wr* refused = nullptr;
  const int error = ibv_post_send(pair_.get(), &slot(posted_).work, &refused);
  // What was refused is as good as lost on the wire.
  const std::uint64_t end = error == 0 ? prepared_ : refused != nullptr ? refused->wr_id & ~is_send : posted_;
  for (std::uint64_t i = posted_; i < prepared_; ++i) {
    if (i >= end || slot(i).piece.length <= most_inline_) slot(i).packet = {};
  }
  posted_ = prepared_ = end;
  if (error != 0) return complain(verbs_failure("post a send", error).message());
  if (signalled) signalled_ = end;
}

bool UdTransport::take_completions() {
  const auto polled = completions_.poll();
  if (!polled) complain("its completion queue has failed");
  for (const ibv_wc& done : polled.value_or(std::span<const ibv_wc>())) {
    const bool good = done.status == IBV_WC_SUCCESS;
    if (!good) complain(ibv().wc_status_str(done.status));
    if ((done.wr_id & is_send) == 0) {
      if (good && done.byte_len >= sizeof(ibv_grh))
        demux_.dispatch(buffers_.bytes(done.wr_id).first(done.byte_len).subspan(sizeof(ibv_grh)));
      // A queue pair that has failed would only flush it again.
      done.status != IBV_WC_WR_FLUSH_ERR ? buffers_.recycle(done.wr_id) : plan_restart();
      continue;
    }
    for (; completed_ <= (done.wr_id & ~is_send); ++completed_) slot(completed_) = {};
    // A failed send stops the send queue alone, until it is told to go on, or else the whole pair.
    if (!good && restart_at_ == never && move_to(IBV_QPS_RTS) != 0) plan_restart();
  }
  if (const int error = repost(); error != 0) complain(verbs_failure("post a receive", error).message());
  return polled && !polled->empty();
}

/// Only logs: if losses go on, the streams find that their paths have stalled.
void UdTransport::complain(std::string_view why) {
  log_.say(std::exchange(complained_, true) ? LogLevel::debug : LogLevel::warn,
           "ud on {} has lost a packet: {}", device_->choice.device, why);
}

}  // namespace

Result<std::unique_ptr<PortQueues>> open_ud(std::shared_ptr<Device> device, PortSet& set) {
  auto transport = std::make_unique<UdTransport>(std::move(device), set.host);
  if (Status opened = transport->open(); !opened) return opened;
  return std::unique_ptr<PortQueues>(std::move(transport));
}

}  // namespace sennit::detail::verbs
