#include "engine/rma/offload.hpp"

#include "engine/send/order.hpp"

namespace sennit::detail {
namespace {

/// False unless NICs can do it: an aligned 64-bit add or compare-and-swap.
bool describe_atomic(const Send& send, RdmaOp& op) {
  const wire::Request& request = send.access.request;
  if (op.size != sizeof op.operand || op.address % sizeof op.operand != 0 ||
      (request.type != AtomicType::int64 && request.type != AtomicType::uint64))
    return false;
  Bytes operands(send.bytes.data(), send.bytes.size());
  op.kind = request.op == AtomicOp::swap_if_equal ? RdmaOp::Kind::swap_if_equal : RdmaOp::Kind::add;
  if (take(operands, op.operand) && take(operands, op.compare)) return request.op == AtomicOp::swap_if_equal;
  return request.op == AtomicOp::sum;
}

}  // namespace

bool Offload::try_launch(Send& send) {
  Channel& channel = *send.channel;
  const wire::Request& request = send.access.request;
  if (request.size == 0 || (request.flags & ~wire::Request::fetches) != 0 || send.access.started ||
      channel.connection() == nullptr || !order::may_start(send, true))
    return false;
  const auto found = channel.rma.remote_keys.find(request.at.key);
  // The spool may hold the news that earlier ones were skipped.
  if (found == channel.rma.remote_keys.end() || !channel.spool.entries.empty()) return false;
  const auto& [terms, remote_key] = found->second;
  const bool writes = request.action != Operation::get;
  if (terms.allow(request.at.offset, request.size, send.access.fetches(), writes) != Errc::ok) return false;

  RdmaOp op{.id = SendTable::id_of(send),
            .kind = writes ? RdmaOp::Kind::write : RdmaOp::Kind::read,
            .port = remote_key.port,
            .key = remote_key.key,
            .address = remote_key.address + (request.at.offset - terms.base),
            .size = request.size};
  if (request.action == Operation::atomic && (remote_key.atomics == 0 || !describe_atomic(send, op)))
    return false;
  if (send.eager_only && send.copy.size() == 0) send.keep(core_.memory, send.bytes.pieces());
  op.bytes = send.bytes.pieces();
  return send.access.offloaded = channel.connection()->post_rdma(op);
}

void Offload::on_end(Channel& channel, std::uint64_t id, RdmaOp::End end, Bytes result) {
  Send* send = sends_.find(channel, id);
  if (send == nullptr) return;
  send->access.offloaded = false;
  core_.channels.schedule(channel, Task::write);
  const Key key = send->access.request.at.key;
  if (end == RdmaOp::End::lost)
    return sends_.end(*send, channel.rma.remote_keys.contains(key) ? Errc::peer_unreachable : Errc::bad_key);
  if (end == RdmaOp::End::refused) channel.rma.remote_keys.erase(key);
  if (end == RdmaOp::End::done && !send->orphan) send->access.results.fill(result);
  if (end == RdmaOp::End::done || send->orphan) sends_.end(*send, Errc::ok);
}

void Offload::on_key_grant(Channel& channel, const wire::KeyGrant& grant) {
  const Terms terms{grant.key, grant.base, grant.size, grant.readable != 0, grant.writable != 0};
  channel.rma.remote_keys.insert_or_assign(grant.key, std::pair(terms, grant.remote_key));
}

}  // namespace sennit::detail
