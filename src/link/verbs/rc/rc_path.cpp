#include "link/verbs/rc/rc_path.hpp"

#include <endian.h>

namespace sennit::detail::verbs {
namespace {

constexpr std::size_t most_unsignalled = 16;
constexpr std::size_t slots_for_control = 2;

}  // namespace

/// Work requests that are posted together, with one doorbell.
class RcPath::Chain {
 public:
  static constexpr std::size_t longest = 16;

  explicit Chain(RcPath& path) : path_(path) {}

  [[nodiscard]] bool full() const { return size_ == longest; }

  /// Adds the request that has been prepared with this number.
  void add(std::uint64_t number) {
    const Slot& slot = path_.slot(number);
    ibv_send_wr& work = works_[size_] = {};
    work.wr_id = is_send | number;
    work.opcode = slot.opcode;
    work.imm_data = htobe32(slot.credit);
    work.sg_list = &pieces_[size_];
    work.num_sge = slot.packet || slot.inline_size > 0 ? 1 : 0;
    if (slot.packet) {
      pieces_[size_] = piece_of(slot.packet);
      awaited_ = true;
    } else if (slot.inline_size > 0) {
      pieces_[size_] = {reinterpret_cast<std::uintptr_t>(slot.inline_bytes.data()), slot.inline_size, 0};
      work.send_flags = IBV_SEND_INLINE;
    }
    end_ = number + 1;
    if (size_++ > 0) works_[size_ - 2].next = &work;
  }

  /// Signals only the last request: if `awaited`, if the NIC holds a packet, or after many unsignalled.
  void post(bool awaited = false) {
    if (size_ == 0) return;
    if (std::exchange(awaited_, false) || awaited || end_ - path_.signalled_ >= most_unsignalled) {
      works_[size_ - 1].send_flags |= IBV_SEND_SIGNALED;
      path_.signalled_ = end_;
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
  std::uint64_t end_ = 0;
  bool awaited_ = false;
};

Result<std::unique_ptr<Path>> RcPath::create(Owner& owner, RcTransport& transport) {
  auto path = std::make_unique<RcPath>(owner, transport);
  Result<std::unique_ptr<RcPair>> pair = RcPair::create(transport, path.get(), RcTransport::send_depth, true);
  if (!pair) return pair.status();
  path->queue_->pair = std::move(*pair);
  return std::unique_ptr<Path>(std::move(path));
}

RcPath::RcPath(Owner& owner, RcTransport& transport)
    : Path(owner), transport_(transport), queue_(std::make_unique<Queue>(transport)) {}

RcPath::~RcPath() {
  if (!connected_) return;
  queue_->pair->stop();
  transport_.retire(std::move(queue_));
}

PathAddress RcPath::local_address() const {
  const Bytes address = bytes_of(queue_->pair->address());
  return {address.begin(), address.end()};
}

Status RcPath::connect(Bytes remote) {
  RcAddress theirs{};
  if (!take(remote, theirs)) return Errc::protocol_error;
  Status status = queue_->pair->connect(theirs);
  connected_ = status.ok();
  return status;
}

std::size_t RcPath::free_slots() const {
  return connected_ && phase_ == Phase::open && health() ? RcTransport::send_depth - (posted_ - completed_)
                                                         : 0;
}

std::size_t RcPath::packets_allowed() const {
  return std::min<std::size_t>(queue_->credit.available(),
                               std::max(free_slots(), slots_for_control) - slots_for_control);
}

/// Returns the request's number. A short packet is copied, since its completion may be long in coming.
std::uint64_t RcPath::prepare(ibv_wr_opcode opcode, std::uint32_t credit, Packet packet) {
  Slot& next = slot(posted_);
  next.written = written_;
  next.sends = sends_ += opcode == IBV_WR_SEND_WITH_IMM ? 1 : 0;
  next.opcode = opcode;
  next.credit = credit;
  next.inline_size = 0;
  if (packet && packet.bytes().size() <= queue_->pair->most_inline()) {
    next.inline_size = static_cast<std::uint32_t>(packet.bytes().size());
    std::ranges::copy(packet.bytes(), next.inline_bytes.begin());
  } else {
    next.packet = std::move(packet);
  }
  return posted_++;
}

void RcPath::send_again() {
  phase_ = Phase::open;
  signalled_ = completed_;
  Chain chain(*this);
  for (std::uint64_t number = completed_; number < posted_; ++number) {
    if (chain.full()) chain.post();
    chain.add(number);
  }
  chain.post(true);
}

std::size_t RcPath::write(std::span<const Bytes> pieces) {
  const std::uint64_t before = written_;
  Gatherer bytes(pieces);
  Chain chain(*this);
  for (std::size_t allowed = packets_allowed(); allowed > 0 && bytes.left() > 0; --allowed) {
    Packet packet = transport_.packets.take();
    lacked_packet_ |= !packet;
    if (!packet) break;
    packet.cut(bytes.fill(packet.bytes()));
    written_ += packet.bytes().size();
    chain.add(prepare(IBV_WR_SEND_WITH_IMM, queue_->credit.spend(!owner_.full()), std::move(packet)));
    if (chain.full()) chain.post();
  }
  chain.post();
  owner_.schedule();
  return written_ - before;
}

void RcPath::send_empty(std::uint32_t word) {
  Chain chain(*this);
  chain.add(prepare(IBV_WR_SEND_WITH_IMM, word));
  chain.post();
}

void RcPath::seek_confirmation() {
  if (signalled_ == posted_) return;
  confirmation_wanted_ = true;
  owner_.schedule();
}

Time RcPath::advance() {
  return std::min(phase_ == Phase::open ? advance_credit() : advance_resume(), reader_.advance());
}

Time RcPath::advance_credit() {
  RcCredit& credit = queue_->credit;
  if (const auto word = free_slots() > 0 ? credit.grant(!owner_.full()) : std::nullopt) send_empty(*word);
  if (free_slots() > 0 && std::exchange(confirmation_wanted_, false) && signalled_ < posted_) {
    // An empty write needs no key and no buffer, and completes after all that is before it.
    Chain chain(*this);
    chain.add(prepare(IBV_WR_RDMA_WRITE));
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
  if (ResumeMessage resume; take(rest, resume) && resume.lane == SidePair::Lane::stream)
    return on_resume(resume);
  reader_.on_control(message);
  offload_.on_control(message);
}

bool RcPath::register_region(MutableBytes memory, const Terms& terms, std::unique_ptr<MemoryRegion>& region) {
  if (!transport_.pinned.allowed()) return false;
  if (region == nullptr) region = transport_.regions.register_region(memory, terms);
  return true;
}

void RcPath::report(Sink& sink, Peer peer) {
  reader_.report(sink, peer);
  offload_.report(sink, peer);
}

void RcPath::on_completion(const ibv_wc& done, Bytes bytes) {
  owner_.schedule();
  if (done.status != IBV_WC_SUCCESS) return on_failure(done.status);
  if (!health()) return;
  if ((done.wr_id & is_send) == 0) {
    if ((done.wc_flags & IBV_WC_WITH_IMM) == 0 ||
        !queue_->credit.receive(be32toh(done.imm_data), !bytes.empty()))
      return fail(Errc::protocol_error, "it sent a packet without credit");
    ++receives_;
    return owner_.on_bytes(bytes);
  }
  complete((done.wr_id & ~is_send) + 1);
}

void RcPath::complete(std::uint64_t end) {
  for (; completed_ < end; ++completed_) {
    Slot& done = slot(completed_);
    done.packet = {};
    confirmed_ = done.written;
    sends_completed_ = done.sends;
  }
  note_progress();
}

}  // namespace sennit::detail::verbs
