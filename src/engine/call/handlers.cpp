#include "engine/call/handlers.hpp"

namespace sennit::detail {

void Handlers::set(HandlerId id, Handler handler) {
  if (handler) {
    handlers_.insert_or_assign(id, std::move(handler));
  } else {
    handlers_.erase(id);
  }
}

bool Handlers::on_call(Channel& channel, const Arrival& arrival) {
  // Twice the limit, as a caller may have a whole reply before its send has ended here.
  if (++channel.calls.answers_owed > 2 * max_open_calls) return false;
  if (arrival.on_credit() && channel.calls.inbox.empty()) [[likely]] {
    unexpected_.repay(channel, arrival.payload.size());
    run(channel, arrival.message, arrival.payload);
    return true;
  }
  core_.channels.schedule(channel, Task::dispatch);
  unexpected_.hold(arrival, [&](Unexpected& held) {
    held.is_call = true;
    channel.calls.inbox.push_back(held);
  });
  return true;
}

[[gnu::noinline]] void Handlers::dispatch() {
  core_.channels.run(Task::dispatch, [&](Channel& channel) { dispatch(channel); });
  if (!std::exchange(freed_, false)) return;
  core_.channels.run(Task::await_memory,
                     [&](Channel& channel) { core_.channels.schedule(channel, Task::dispatch); });
}

void Handlers::dispatch(Channel& channel) {
  while (Unexpected* held = channel.calls.inbox.front()) {
    const Message& message = held->message;
    if (held->transfer == nullptr) {
      // Marked first: the call stays here if its answer cannot be allocated, and must not run twice.
      const Errc lost = std::exchange(held->lost, Errc::cancelled);
      if (lost == Errc::ok) run(channel, message, held->payload.bytes());
      if (lost == Errc::abandoned) (void)answer(channel, message.tag, Errc::abandoned);
    } else if (held->transfer->moving) {
      return;
    } else if (const Errc refusal = objection(message); refusal != Errc::ok) {
      (void)answer(channel, message.tag, refusal);
      rendezvous_.decline(*held->transfer);
    } else if (charge(message) > core_.limits.unexpected_bytes - charged_bytes_) {
      return core_.channels.schedule(channel, Task::await_memory);
    } else {
      try {
        rendezvous_.take_in(*held->transfer);
        charged_bytes_ += channel.calls.inbox_charge = charge(message);
        continue;  // A pull ends within take_in().
      } catch (const std::bad_alloc&) {
        (void)answer(channel, message.tag, Errc::no_resources);
        rendezvous_.decline(*held->transfer);
      }
    }
    drop_first(channel);
  }
}

void Handlers::drop_first(Channel& channel) {
  Unexpected& held = *channel.calls.inbox.pop_front();
  freed_ |= channel.calls.inbox_charge > 0;
  charged_bytes_ -= std::exchange(channel.calls.inbox_charge, 0);
  unexpected_.repay(channel, held.eager ? held.message.size : 0);
  unexpected_.drop(held);
}

/// Calls that fit one peer's credit are free, so that a peer that stalls holds up only longer ones.
std::uint64_t Handlers::charge(const Message& message) const {
  return message.size > static_cast<std::uint64_t>(core_.limits.credit_bytes) ? message.size : 0;
}

Errc Handlers::objection(const Message& message) const {
  if (!handlers_.contains(HandlerId{message.code})) return Errc::no_handler;
  return message.size > core_.limits.unexpected_bytes ? Errc::too_large : Errc::ok;
}

void Handlers::run(Channel& channel, const Message& message, Bytes payload) {
  if (stopped_) return;
  const auto handler = handlers_.find(HandlerId{message.code});
  if (handler == handlers_.end()) return (void)answer(channel, message.tag, Errc::no_handler);

  const std::uint64_t ticket = Pool<Debt>::id_of(debts_.make(Debt{channel.peer, message.tag}));
  ActiveMessage active{.peer = channel.peer, .bytes = payload, .ticket = Ticket{ticket ^ salt_}};
  if (message.has_data) active.data = message.data;
  Errc status = Errc::handler_failed;
  try {
    handler->second(active);
    if (active.deferred) return;
    status = Errc::ok;
  } catch (const std::exception& error) {
    core_.log.warn("handler {} threw: {}", message.code, error.what());
  } catch (...) {
    core_.log.warn("handler {} threw", message.code);
  }
  if (Debt* debt = debts_.find(ticket)) {
    debts_.recycle(*debt);
    (void)answer(channel, message.tag, status);
  }
}

Status Handlers::reply(Ticket ticket, std::span<const Bytes> pieces, const ReplyOptions& options) {
  Debt* debt = debts_.find(static_cast<std::uint64_t>(ticket) ^ salt_);
  if (debt == nullptr)
    return {Errc::invalid_argument, "the call has its reply already, or the ticket is not this endpoint's"};
  Status sent =
      answer(*core_.channels.get(debt->peer), debt->call, options.failed ? Errc::handler_failed : Errc::ok,
             options.failed ? std::span<const Bytes>() : pieces, &options);
  debts_.recycle(*debt);
  return sent;
}

Status Handlers::answer(Channel& channel, std::uint64_t call, Errc status, std::span<const Bytes> pieces,
                        const ReplyOptions* users) {
  // A caller that cannot be answered would wait for ever, so it is given up instead.
  if (channel.tx.refusal == Errc::ok && !core_.channels.reach(channel) && !channel.connecting())
    return channel.reason();
  const ReplyOptions options = users != nullptr ? *users : ReplyOptions{};
  const SendOptions as_send{
      .context = options.context, .data = options.data, .quiet = !options.borrow, .timeout = options.timeout};
  return sender_.submit(channel, Operation::reply, as_send, [&](Send& send) {
    send.tag = call;
    send.marks = wire::marks(wire::Header::answer, static_cast<std::uint16_t>(status));
    options.borrow ? void(send.bytes = Segments<Bytes>(pieces)) : send.keep(core_.memory, pieces);
    send.orphan = users == nullptr;
    if (send.orphan) core_.completions.unreserve();
  });
}

void Handlers::close() {
  core_.channels.for_each([&](Channel& channel) {
    while (!channel.calls.inbox.empty()) drop_first(channel);
  });
}

}  // namespace sennit::detail
