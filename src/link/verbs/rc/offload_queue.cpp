#include "link/verbs/rc/offload_queue.hpp"

namespace sennit::detail::verbs {

bool OffloadQueue::post_rdma(const RdmaOp& op) {
  if (declined_ || op.size > transport_.packets.packet_size() ||
      posted_ - reported_ == RcTransport::offload_depth)
    return false;
  RcPair* pair = pair_.get();
  if (pair == nullptr) {
    // Replace the pair only once its skipped operations are reported, or later ones would overtake them.
    slots_.resize(RcTransport::offload_depth);
    if (reported_ == posted_) declined_ = !pair_.ask(*this, RcTransport::offload_depth);
    return false;
  }
  Packet packet = transport_.packets.take();
  if (!packet) return false;
  packet.cut(op.size);
  ibv_sge piece = piece_of(packet);
  ibv_send_wr work{};
  work.wr_id = is_send | posted_;
  work.sg_list = &piece;
  work.num_sge = 1;
  work.send_flags = IBV_SEND_SIGNALED;
  if (op.kind == RdmaOp::Kind::write) {
    gather(packet.bytes().data(), op.bytes);
    if (op.size <= pair->most_inline()) work.send_flags |= IBV_SEND_INLINE;
  }
  address(work, op);
  if (!pair->post(work)) return false;
  slot(posted_++) = {std::move(packet), op.id, RdmaOp::End::skipped};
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
  // An earlier pair of the same number may have left completions behind.
  if (done.wr_id != (is_send | completed_) || !waiting()) return;
  if (done.status == IBV_WC_SUCCESS) {
    slot(completed_++).end = RdmaOp::End::done;
  } else if (done.status == IBV_WC_REM_ACCESS_ERR) {
    slot(std::exchange(completed_, posted_)).end = RdmaOp::End::refused;
    pair_.reset();
  } else {
    // A refusal may have been lost, so the peer is left for the stream to judge.
    while (completed_ < posted_) slot(completed_++).end = RdmaOp::End::lost;
    pair_.reset();
  }
  path_.note_progress();
  owner_.request_report();
}

void OffloadQueue::report(Sink& sink, Peer peer) {
  while (reported_ < completed_) {
    const Slot ended = std::move(slot(reported_++));
    sink.on_rdma_op(peer, ended.id, ended.end, ended.packet.bytes());
  }
}

}  // namespace sennit::detail::verbs
