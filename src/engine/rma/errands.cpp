#include "engine/rma/errands.hpp"

namespace sennit::detail {
namespace {

/// Whether it would overtake nothing that could tell.
bool has_its_turn(const Send& send) {
  const Outbox& outbox = send.channel->outbox;
  const Send* before = send.stage == Stage::queued ? send.previous : outbox[Stage::queued].back();
  return (before == nullptr || before->access.on_errand) && outbox[Stage::reading].empty() &&
         outbox[Stage::unacked].empty() && send.channel->calls_open == 0;
}

/// False unless it is one of the few that NICs do.
bool describe_atomic(const Send& send, Errand& errand) {
  const wire::Request& request = send.access.request;
  if (errand.size != sizeof errand.operand || errand.address % sizeof errand.operand != 0 ||
      (request.type != AtomicType::int64 && request.type != AtomicType::uint64))
    return false;
  Bytes operands(send.bytes.data(), send.bytes.size());
  errand.kind = request.op == AtomicOp::swap_if_equal ? Errand::Kind::swap_if_equal : Errand::Kind::add;
  if (take(operands, errand.operand) && take(operands, errand.compare))
    return request.op == AtomicOp::swap_if_equal;
  return request.op == AtomicOp::sum;
}

}  // namespace

bool Errands::try_launch(Send& send) {
  Channel& channel = *send.channel;
  const wire::Request& request = send.access.request;
  if (request.size == 0 || (request.flags & ~wire::Request::fetches) != 0 || send.fence ||
      send.access.started || channel.connection == nullptr || !has_its_turn(send))
    return false;
  const auto found = channel.apertures.find(request.at.key);
  if (found == channel.apertures.end()) return false;
  const auto& [terms, aperture] = found->second;
  const bool writes = request.action != Operation::get;
  if (terms.allow(request.at.offset, request.size, send.access.fetches(), writes) != Errc::ok) return false;

  Errand errand{.id = Ledger::id_of(send),
                .kind = writes ? Errand::Kind::write : Errand::Kind::read,
                .key = aperture.key,
                .address = aperture.address + (request.at.offset - terms.base),
                .size = request.size};
  if (request.action == Operation::atomic && (aperture.atomics == 0 || !describe_atomic(send, errand)))
    return false;
  if (send.eager_only && send.copy.size() == 0) send.keep(core_.memory, send.bytes.pieces());
  errand.bytes = send.bytes.pieces();
  return send.access.on_errand = channel.connection->run(errand);
}

void Errands::on_end(Channel& channel, std::uint64_t id, Errand::End end, Bytes result) {
  Send* send = ledger_.find(channel, id);
  if (send == nullptr) return;
  send->access.on_errand = false;
  core_.channels.enlist(channel, Chore::write);
  const Key key = send->access.request.at.key;
  if (end == Errand::End::lost)
    return ledger_.end(*send, channel.apertures.contains(key) ? Errc::peer_unreachable : Errc::bad_key);
  if (end == Errand::End::refused) channel.apertures.erase(key);
  if (end == Errand::End::done && !send->orphan) send->access.results.fill(result);
  if (end == Errand::End::done || send->orphan) ledger_.end(*send, Errc::ok);
}

void Errands::on_opened(Channel& channel, const wire::Opened& opened) {
  const Terms terms{opened.key, opened.base, opened.size, opened.readable != 0, opened.writable != 0};
  channel.apertures.insert_or_assign(opened.key, std::pair(terms, opened.aperture));
}

}  // namespace sennit::detail
