#include "engine/call/calls.hpp"

namespace sennit::detail {

bool Calls::on_answer(Channel& channel, const Arrival& arrival) {
  const auto status = static_cast<Errc>(arrival.message.code);
  if (channel.calls.open == 0 || !wire::is_answer(status)) return false;
  arrival.transfer != nullptr ? void(arrival.transfer->is_answer = true) : void(--channel.calls.open);
  core_.relieved = true;
  unexpected_.repay(channel, arrival.payload.size());

  Send* call = sends_.find(channel, arrival.message.tag);
  if (call == nullptr) {  // The call has ended early.
    if (arrival.held != nullptr) {
      Receive& nowhere = receives_.open({}, {});
      nowhere.discard = true;
      deliver(arrival, nowhere, status);
    } else if (arrival.transfer != nullptr) {
      rendezvous_.decline(*arrival.transfer);
    }
    return true;
  }
  if (call->operation != Operation::call || call->stage == Stage::queued) return false;
  Receive& receive = receives_.open(call->reporting, std::move(call->access.results));
  receive.operation = Operation::call;
  if (arrival.transfer != nullptr) receives_.set_deadline(receive, call->deadline);
  // The answer can overtake the FIN for the call's bytes.
  if (call->stage != Stage::calling) sends_.close_exchange(*call, Errc::ok);
  sends_.withdraw(*call);

  deliver(arrival, receive, status);
  return true;
}

void Calls::deliver(const Arrival& arrival, Receive& receive, Errc status) {
  if (arrival.transfer != nullptr) return rendezvous_.start(*arrival.transfer, receive);
  if (arrival.held != nullptr) return unexpected_.deliver(*arrival.held, receive);
  receive.buffer.fill(arrival.payload);
  receives_.end(receive, arrival.message, status);
}

}  // namespace sennit::detail
