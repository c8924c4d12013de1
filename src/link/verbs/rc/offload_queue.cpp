#include "link/verbs/rc/offload_queue.hpp"

namespace sennit::detail::verbs {
namespace {

constexpr std::uint32_t packet_mask = 0xffffff;
constexpr Duration ask_interval = 1s;

}  // namespace

bool OffloadQueue::post_rdma(const RdmaOp& op) {
  if (op.size > transport_.packets.packet_size() || posted_ - reported_ == RcTransport::offload_depth)
    return false;
  RcPair* pair = pair_.get();
  if (pair == nullptr) {
    // Replace the pair only once its skipped operations are reported, or later ones would overtake them.
    slots_.resize(RcTransport::offload_depth);
    const Time now = SystemClock().now();
    if (reported_ == posted_ && now >= next_ask_ && !pair_.ask(*this, RcTransport::offload_depth))
      next_ask_ = now + ask_interval;
    return false;
  }
  if (std::exchange(first_work_, pair->first_work()) != pair->first_work())
    next_packet_ = completed_packet_ = pair->address().first_packet;
  Packet packet = transport_.packets.take();
  if (!packet) return false;
  packet.cut(op.size);
  ibv_sge piece = piece_of(packet);
  ibv_send_wr work{};
  work.wr_id = first_work_ + posted_;
  work.sg_list = &piece;
  work.num_sge = 1;
  work.send_flags = IBV_SEND_SIGNALED;
  if (op.kind == RdmaOp::Kind::write) {
    gather(packet.bytes().data(), op.bytes);
    if (op.size <= pair->most_inline()) work.send_flags |= IBV_SEND_INLINE;
  }
  address(work, op);
  if (!pair->post(work)) return false;
  next_packet_ += static_cast<std::uint32_t>(pair->packets_for(op.size));
  slot(posted_++) = {std::move(packet), op.id, op.kind, next_packet_, RdmaOp::End::skipped};
  owner_.schedule();
  return true;
}

/// Without a fence, a change can show in the result of an earlier read, and a write in that of an atomic.
void OffloadQueue::address(ibv_send_wr& work, const RdmaOp& op) {
  const bool reading = completed_ < reads_end_;
  switch (op.kind) {
    case RdmaOp::Kind::write:
      work.opcode = IBV_WR_RDMA_WRITE;
      work.wr.rdma = {op.address, op.key};
      if (reading || completed_ < atomics_end_) work.send_flags |= IBV_SEND_FENCE;
      return;
    case RdmaOp::Kind::read:
      work.opcode = IBV_WR_RDMA_READ;
      work.wr.rdma = {op.address, op.key};
      reads_end_ = posted_ + 1;
      return;
    case RdmaOp::Kind::add:
      work.opcode = IBV_WR_ATOMIC_FETCH_AND_ADD;
      work.wr.atomic = {op.address, op.operand, 0, op.key};
      break;
    case RdmaOp::Kind::swap_if_equal:
      work.opcode = IBV_WR_ATOMIC_CMP_AND_SWP;
      work.wr.atomic = {op.address, op.compare, op.operand, op.key};
      break;
  }
  if (reading) work.send_flags |= IBV_SEND_FENCE;
  atomics_end_ = posted_ + 1;
}

void OffloadQueue::on_completion(const ibv_wc& done, Bytes /*bytes*/) {
  if (done.wr_id != first_work_ + completed_ || !waiting()) return;
  if (done.status == IBV_WC_SUCCESS) {
    completed_packet_ = slot(completed_).end_packet;
    slot(completed_++).end = RdmaOp::End::done;
  } else if (done.status == IBV_WC_REM_ACCESS_ERR) {
    slot(std::exchange(completed_, posted_)).end = RdmaOp::End::refused;
    pair_.reset();
  } else {
    pair_.reset();
    doubting_ = true;
  }
  path_.note_progress();
  owner_.request_report();
  owner_.schedule();
}

Time OffloadQueue::advance() {
  const bool flying = waiting() && pair_.get() != nullptr;
  if (flying && give_up_at_ != never && SystemClock().now() >= give_up_at_) {
    pair_.reset();
    doubting_ = true;
  }
  if (std::exchange(doubting_, false)) pair_.close_far_end();
  return flying && pair_.get() != nullptr ? give_up_at_ : never;
}

void OffloadQueue::on_control(Bytes message) {
  const SidePair::News news = pair_.on_control(message);
  if (news.refused) next_ask_ = SystemClock().now() + ask_interval;
  if (news.closed && pair_.get() == nullptr) settle(news.next_packet);
}

/// The peer's NIC carries out packets in order, so the next that it expects shows which operations it has
/// done. The engine repeats the others. So it does reads, which nothing has overtaken. An atomic's answer is
/// gone.
void OffloadQueue::settle(std::optional<std::uint32_t> next_packet) {
  const auto ahead = [&](std::uint32_t packet) { return (packet - completed_packet_) & packet_mask; };
  const bool known = next_packet && ahead(*next_packet) <= ahead(next_packet_);
  for (; completed_ < posted_; ++completed_) {
    Slot& each = slot(completed_);
    const bool done = known && ahead(each.end_packet) <= ahead(*next_packet);
    if (each.kind == RdmaOp::Kind::read || (known && !done)) continue;
    each.end = done && each.kind == RdmaOp::Kind::write ? RdmaOp::End::done : RdmaOp::End::lost;
  }
  path_.note_progress();
  owner_.request_report();
  owner_.schedule();
}

void OffloadQueue::report(Sink& sink, Peer peer) {
  while (reported_ < completed_) {
    const Slot ended = std::move(slot(reported_++));
    sink.on_rdma_op(peer, ended.id, ended.end, ended.packet.bytes());
  }
}

}  // namespace sennit::detail::verbs
