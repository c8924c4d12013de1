#include "link/verbs/rc/runner.hpp"

namespace sennit::detail::verbs {

bool Runner::run(const Errand& errand) {
  if (declined_ || errand.size > carrier_.packets.packet_size() ||
      posted_ - reported_ == RcCarrier::errand_depth)
    return false;
  RcPair* pair = pair_.get();
  if (pair == nullptr) {
    // Not before the engine knows which errands the last pair skipped, or later ones would overtake them.
    slots_.resize(RcCarrier::errand_depth);
    if (reported_ == posted_) declined_ = !pair_.ask(*this, RcCarrier::errand_depth);
    return false;
  }
  nic::Packet packet = carrier_.packets.take();
  if (!packet) return false;
  packet.cut(errand.size);
  ibv_sge piece = piece_of(packet);
  ibv_send_wr work{};
  work.wr_id = is_send | posted_;
  work.sg_list = &piece;
  work.num_sge = 1;
  work.send_flags = IBV_SEND_SIGNALED;
  if (errand.kind == Errand::Kind::write) {
    gather(packet.bytes().data(), errand.bytes);
    if (errand.size <= pair->most_inline()) work.send_flags |= IBV_SEND_INLINE;
  }
  address(work, errand);
  if (!pair->post(work)) return false;
  slot(posted_++) = {std::move(packet), errand.id, Errand::End::skipped};
  owner_.stir();
  return true;
}

/// Without a fence, a change can show in the result of an earlier read, and a write in that of an atomic.
void Runner::address(ibv_send_wr& work, const Errand& errand) {
  const bool reading = completed_ < reads_end_;
  switch (errand.kind) {
    case Errand::Kind::write:
      work.opcode = IBV_WR_RDMA_WRITE;
      work.wr.rdma = {errand.address, errand.key};
      if (reading || completed_ < atomics_end_) work.send_flags |= IBV_SEND_FENCE;
      return;
    case Errand::Kind::read:
      work.opcode = IBV_WR_RDMA_READ;
      work.wr.rdma = {errand.address, errand.key};
      reads_end_ = posted_ + 1;
      return;
    case Errand::Kind::add:
      work.opcode = IBV_WR_ATOMIC_FETCH_AND_ADD;
      work.wr.atomic = {errand.address, errand.operand, 0, errand.key};
      break;
    case Errand::Kind::swap_if_equal:
      work.opcode = IBV_WR_ATOMIC_CMP_AND_SWP;
      work.wr.atomic = {errand.address, errand.compare, errand.operand, errand.key};
      break;
  }
  if (reading) work.send_flags |= IBV_SEND_FENCE;
  atomics_end_ = posted_ + 1;
}

void Runner::on_completion(const ibv_wc& done, Bytes /*bytes*/) {
  // An earlier pair of the same number may have left completions behind.
  if (done.wr_id != (is_send | completed_) || !waiting()) return;
  if (done.status == IBV_WC_SUCCESS) {
    slot(completed_++).end = Errand::End::done;
  } else if (done.status == IBV_WC_REM_ACCESS_ERR) {
    slot(std::exchange(completed_, posted_)).end = Errand::End::refused;
    pair_.reset();
  } else {
    // A refusal may have been lost, so the peer is left for the stream to judge.
    while (completed_ < posted_) slot(completed_++).end = Errand::End::lost;
    pair_.reset();
  }
  path_.note_progress();
  owner_.raise();
}

void Runner::report(Sink& sink, Peer peer) {
  while (reported_ < completed_) {
    const Slot ended = std::move(slot(reported_++));
    sink.on_errand(peer, ended.id, ended.end, ended.packet.bytes());
  }
}

}  // namespace sennit::detail::verbs
