#include "link/verbs/rc/rc_path.hpp"

#include <endian.h>

namespace sennit::detail::verbs {
namespace {

constexpr std::size_t most_unsignalled = 16;
constexpr std::size_t slots_for_control = 2;
/// For less, the round trips of a read take longer than a copy.
constexpr std::size_t least_pinned = 256 << 10;

}  // namespace

/// Work requests that are posted together, with one doorbell.
class RcPath::Chain {
 public:
  static constexpr std::size_t longest = 16;

  explicit Chain(RcPath& path) : path_(path) {}

  [[nodiscard]] bool full() const { return size_ == longest; }

  /// A short packet is copied, since its completion may be long in coming.
  void add(ibv_wr_opcode opcode, std::uint32_t credit = 0, Packet packet = {}) {
    ibv_send_wr& work = works_[size_] = {};
    work.wr_id = path_.queue_->pair->first_work() + path_.posted_;
    work.opcode = opcode;
    work.imm_data = htobe32(credit);
    work.sg_list = &pieces_[size_];
    work.num_sge = packet ? 1 : 0;
    Slot& slot = path_.take_slot();
    if (packet && packet.bytes().size() <= path_.queue_->pair->most_inline()) {
      slot.inline_size = static_cast<std::uint32_t>(packet.bytes().size());
      std::ranges::copy(packet.bytes(), slot.inline_bytes.begin());
    } else {
      slot.packet = std::move(packet);
    }
    if (slot.packet) {
      pieces_[size_] = piece_of(slot.packet);
      awaited_ = true;
    } else if (slot.inline_size > 0) {
      pieces_[size_] = {reinterpret_cast<std::uintptr_t>(slot.inline_bytes.data()), slot.inline_size, 0};
      work.send_flags = IBV_SEND_INLINE;
    }
    if (size_++ > 0) works_[size_ - 2].next = &work;
  }

  /// Signals only the last request: if `awaited`, if the NIC holds a packet, or after many unsignalled.
  void post(bool awaited = false) {
    if (size_ == 0) return;
    if (std::exchange(awaited_, false) || awaited || path_.posted_ - path_.signalled_ >= most_unsignalled) {
      works_[size_ - 1].send_flags |= IBV_SEND_SIGNALED;
      path_.signalled_ = path_.posted_;
    }
    if (const Status posted = path_.queue_->pair->post(works_[0]); !posted)
      path_.fail(Errc::peer_unreachable, std::string(posted.message()));
    size_ = 0;
  }

 private:
  RcPath& path_;
  std::array<ibv_send_wr, longest> works_;
  std::array<ibv_sge, longest> pieces_;
  std::size_t size_ = 0;
  bool awaited_ = false;
};

Result<std::unique_ptr<Path>> RcPath::create(Owner& owner, RcTransport& transport) {
  auto path = std::make_unique<RcPath>(owner, transport);
  Result<std::unique_ptr<RcPair>> pair = RcPair::create(transport, path.get(), RcTransport::send_depth, true);
  if (!pair) return pair.status();
  path->queue_->pair = std::move(*pair);
  return std::unique_ptr<Path>(std::move(path));
}

RcPath::RcPath(Owner& owner, RcTransport& its)
    : Path(owner), ReadLane(its), queue_(std::make_unique<Queue>(its)) {}

RcPath::~RcPath() {
  if (phase_ == Phase::unconnected || phase_ == Phase::drained) return;
  queue_->pair->stop();
  transport.retire(std::move(queue_));
}

PathAddress RcPath::local_address() const {
  const Bytes address = bytes_of(queue_->pair->address());
  return {address.begin(), address.end()};
}

Status RcPath::connect(Bytes remote) {
  if (!take(remote, peer) || peer.place >= max_ports) return Errc::protocol_error;
  if (Status connected = transport.device->find_route(peer.port, [&] { return queue_->pair->connect(peer); });
      !connected)
    return connected;
  phase_ = Phase::open;
  reader_.add(*this);
  rails_.set_leading(std::memcmp(&queue_->pair->address(), &peer, sizeof peer) < 0);
  return {};
}

std::size_t RcPath::free_slots() const {
  return phase_ == Phase::open && health() ? RcTransport::send_depth - (posted_ - completed_) : 0;
}

std::size_t RcPath::packets_allowed() const {
  return std::min<std::size_t>(queue_->credit.available(),
                               std::max(free_slots(), slots_for_control) - slots_for_control);
}

RcPath::Slot& RcPath::take_slot() {
  Slot& next = slot(posted_++);
  next.written = written_;
  next.inline_size = 0;
  next.is_read = false;
  return next;
}

std::size_t RcPath::write(std::span<const Bytes> pieces) {
  const std::uint64_t before = written_;
  Gatherer bytes(pieces);
  Chain chain(*this);
  for (std::size_t allowed = packets_allowed(); allowed > 0 && bytes.left() > 0; --allowed) {
    Packet packet = transport.packets.take();
    lacked_packet_ |= !packet;
    if (!packet) break;
    packet.cut(bytes.fill(packet.bytes()));
    written_ += packet.bytes().size();
    chain.add(IBV_WR_SEND_WITH_IMM, queue_->credit.spend(!owner_.full()), std::move(packet));
    if (chain.full()) chain.post();
  }
  chain.post();
  owner_.schedule();
  return written_ - before;
}

void RcPath::send_empty(std::uint32_t word) {
  Chain chain(*this);
  chain.add(IBV_WR_SEND_WITH_IMM, word);
  chain.post();
}

void RcPath::seek_confirmation() {
  if (signalled_ == posted_) return;
  confirmation_wanted_ = true;
  owner_.schedule();
}

Time RcPath::advance() {
  const Time offloaded = offload_.advance();
  if (phase_ != Phase::open) return std::min(offloaded, advance_drain());
  rails_.advance();
  return std::min({offloaded, reader_.advance(), advance_credit()});
}

Time RcPath::advance_credit() {
  RcCredit& credit = queue_->credit;
  if (const auto word = free_slots() > 0 ? credit.grant(!owner_.full()) : std::nullopt) send_empty(*word);
  if (free_slots() > 0 && std::exchange(confirmation_wanted_, false) && signalled_ < posted_) {
    // An empty write needs no key and no buffer, and completes after all that is before it.
    Chain chain(*this);
    chain.add(IBV_WR_RDMA_WRITE);
    chain.post(true);
  }
  if (!lacked_packet_ && !credit.has_surplus()) return next_check_ = never;

  const Time now = SystemClock().now();
  if (now >= next_check_ || next_check_ == never) {
    const bool idle = std::exchange(written_at_check_, written_) == written_ && next_check_ != never;
    if (idle && credit.has_surplus() && free_slots() > 0) send_empty(credit.waive(!owner_.full()));
    next_check_ = now + 100ms;
  }
  return std::exchange(lacked_packet_, false) ? now + 100us : next_check_;
}

void RcPath::on_control(Bytes message) {
  Bytes rest = message;
  ControlKind kind{};
  if (!take(rest, kind)) return;
  if (kind < ControlKind::want_rails) return offload_.on_control(message);
  if (phase_ == Phase::open && health()) rails_.on_control(message);
}

void RcPath::on_completion(const ibv_wc& done, Bytes bytes) {
  owner_.schedule();
  const bool sent = (done.wr_id & is_send) != 0;
  const std::uint64_t end = done.wr_id - queue_->pair->first_work() + 1;
  if (sent && (end == 0 || end > posted_)) return;
  if (sent && end >= reads_end_) reads_end_ = 0;
  if (done.status != IBV_WC_SUCCESS) return fail(Errc::peer_unreachable, ibv().wc_status_str(done.status));
  if (sent) return complete(end);
  if (health() == Errc::protocol_error) return;
  if ((done.wc_flags & IBV_WC_WITH_IMM) == 0 ||
      !queue_->credit.receive(be32toh(done.imm_data), !bytes.empty()))
    return fail(Errc::protocol_error, "it sent a packet without credit");
  owner_.on_bytes(bytes);
}

void RcPath::complete(std::uint64_t end) {
  for (; completed_ < end; ++completed_) {
    Slot& done = slot(completed_);
    done.packet = {};
    confirmed_ = done.written;
    if (done.is_read) reader_.on_part(*this);
  }
  note_progress();
}

// Reads and one-sided operations.

std::unique_ptr<PinnedBuffer> RcPath::pin(Bytes bytes, RegisteredMemory& memory) {
  if (bytes.size() < least_pinned) return nullptr;
  Loans::Registrations registrations;
  if ((registrations[transport.device->place] = transport.registrar.for_reads(memory)) == nullptr)
    return nullptr;
  rails_.add_registrations(memory, registrations);
  return transport.loans.lend(bytes, registrations);
}

std::unique_ptr<RdmaRead> RcPath::start_read(const RemoteBuffer& from, const ReadTarget& into,
                                             std::uint64_t transfer) {
  if (!health()) return nullptr;
  std::unique_ptr<RdmaRead> read = reader_.start_read(from, into, transfer);
  if (read != nullptr) rails_.want();
  return read;
}

bool RcPath::takes_read() const { return free_slots() > slots_for_control; }

void RcPath::post_read(ibv_send_wr& work) {
  work.wr_id = queue_->pair->first_work() + posted_;
  take_slot().is_read = true;
  if (const Status posted = queue_->pair->post(work); !posted)
    return fail(Errc::peer_unreachable, std::string(posted.message()));
  reads_end_ = signalled_ = posted_;
}

/// Only the end of its queue pair stops a read. The stream then moves to a new path.
void RcPath::break_off(const char* why) {
  flush();
  fail(Errc::peer_unreachable, why);
}

bool RcPath::register_region(MutableBytes memory, const Terms& terms, std::unique_ptr<MemoryRegion>& region) {
  if (transport.registrar.allowed()) transport.registrar.for_peers(memory, terms, region);
  return transport.registrar.allowed();
}

void RcPath::report(Sink& sink, Peer to) {
  reader_.report(sink, to);
  offload_.report(sink, to);
}

// Stopping.

void RcPath::flush() {
  if (phase_ != Phase::open) return;
  phase_ = Phase::draining;
  rails_.close();
  RcPair& pair = *queue_->pair;
  pair.flush();
  if (reads_end_ != 0)
    transport.await(pair.address().pair, pair.first_work() + std::exchange(reads_end_, 0) - 1);
  reader_.remove(*this);
  flushed_at_ = SystemClock().now();
}

void RcPath::stop() {
  flush();
  offload_.stop();
}

/// What the NIC has acknowledged must be handed on, so all its completions are taken first.
Time RcPath::advance_drain() {
  if (phase_ != Phase::draining) return never;
  const Time now = SystemClock().now();
  if (now < flushed_at_ + RcTransport::flushing) return flushed_at_ + RcTransport::flushing;
  if (!emptied_) emptied_ = transport.times_emptied();
  if (emptied_ == transport.times_emptied()) return now + 1ms;
  phase_ = Phase::drained;
  queue_->pair.reset();
  return never;
}

std::vector<std::byte> RcPath::take_unconfirmed() {
  std::vector<std::byte> bytes;
  for (; completed_ < posted_; ++completed_) {
    const Slot& kept = slot(completed_);
    const Bytes sent = kept.packet ? kept.packet.bytes() : Bytes(kept.inline_bytes).first(kept.inline_size);
    bytes.insert(bytes.end(), sent.begin(), sent.end());
  }
  queue_.reset();
  offload_.stop_serving();
  return bytes;
}

}  // namespace sennit::detail::verbs
