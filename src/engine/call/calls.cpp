#include "engine/call/calls.hpp"

namespace sennit::detail {

bool Calls::on_answer(Channel& channel, const Arrival& arrival) {
  const auto status = static_cast<Errc>(arrival.message.code);
  if (channel.calls_open == 0 || !wire::is_answer(status)) return false;
  arrival.transfer != nullptr ? void(arrival.transfer->is_answer = true) : void(--channel.calls_open);
  core_.relieved = true;
  holdings_.repay(channel, arrival.payload.size());

  Send* call = ledger_.find(channel, arrival.message.tag);
  if (call == nullptr) {  // Abandoned.
    if (arrival.held != nullptr) {
      Receive& nowhere = deliveries_.open({}, {});
      nowhere.discard = true;
      deliver(arrival, nowhere, status);
    } else if (arrival.transfer != nullptr) {
      transfers_.decline(*arrival.transfer);
    }
    return true;
  }
  if (call->operation != Operation::call || call->stage == Stage::queued) return false;
  Receive& receive = deliveries_.open(call->reporting, std::move(call->access.results));
  receive.operation = Operation::call;
  if (arrival.transfer != nullptr) deliveries_.set_deadline(receive, call->deadline);
  // The answer can overtake the frame which says that the peer has taken the call's bytes.
  if (call->stage != Stage::calling) ledger_.close_exchange(*call, Errc::ok);
  ledger_.withdraw(*call);

  deliver(arrival, receive, status);
  return true;
}

void Calls::deliver(const Arrival& arrival, Receive& receive, Errc status) {
  if (arrival.transfer != nullptr) return transfers_.start(*arrival.transfer, receive);
  if (arrival.held != nullptr) return holdings_.deliver(*arrival.held, receive);
  receive.buffer.fill(arrival.payload);
  deliveries_.end(receive, arrival.message, status);
}

}  // namespace sennit::detail
