#include "sim/audit.hpp"

namespace sennit::sim {
namespace {

bool equal(Bytes one, Bytes other) {
  return one.size() == other.size() &&
         (one.empty() || std::memcmp(one.data(), other.data(), one.size()) == 0);
}

bool is_write(const Op& op) { return op.zone != nullptr && op.kind != Operation::get && op.due == Errc::ok; }

bool is_departure(Errc status) {
  return status == Errc::peer_closed || status == Errc::peer_died || status == Errc::peer_unreachable;
}

}  // namespace

void Audit::collect(Process& process) {
  std::array<Completion, 1> scratch;
  while (!process.engine->completions().pop(scratch).empty()) on_completion(process, scratch[0]);
  for (Op* op : process.open) {
    if (op->quiet && !op->outcome && op->counter.succeeded > 0) end(*op, Errc::ok, op->other);
  }
  std::erase_if(process.open, [](const Op* op) { return op->outcome.has_value(); });
  for (const auto& [peer, fate] : process.notebook.fates) {
    require(fate != Errc::protocol_error, "process {} took an honest peer for a liar", process.number);
    records_.behind(process, peer);
  }
  check_memory(process);
}

void Audit::check_memory(Process& process) const {
  const Limits& limits = records_.limits;
  // A sender can be one overdraft and one call ahead, and the limit is spent once on overdrafts and once on
  // calls.
  const auto each_peer =
      static_cast<std::size_t>(3 * limits.credit_bytes + 2 * limits.credit_envelopes * 300);
  // What is spooled for a program that is away has the limit once more, and one read of each link past that.
  const std::size_t spool =
      process.has_been_away ? limits.unexpected_bytes + limits.spool_bytes + (4 << 20) : 0;
  const std::size_t bound = spool + 2 * limits.unexpected_bytes + records_.processes.size() * each_peer +
                            process.claims.size() * (longest_message + 300);
  const Engine::Load load = process.engine->load();
  require(load.held_bytes <= bound, "process {} holds {} bytes, and its bound is {}", process.number,
          load.held_bytes, bound);
}

void Audit::on_completion(Process& process, const Completion& done) {
  auto* op = static_cast<Op*>(done.context);
  fingerprint_ = fingerprint_ * 1099511628211 ^ (op != nullptr ? op->number : 0) ^ done.size << 20 ^
                 std::uint64_t(done.status) << 40;
  if (records_.verbose) {
    fmt::print("  process {} completes {} of kind {} with peer {}: {}\n", process.number,
               op != nullptr ? op->number : 0, int(done.operation), unsigned(done.peer),
               describe(done.status));
  }
  switch (done.operation) {
    case Operation::peer_joined:
    case Operation::peer_left:
      return require(process.events.emplace(done.peer, done.operation).second, "a peer event came twice");
    case Operation::put_notice:
    case Operation::atomic_notice: return void(arrive(done.data, process, done.peer));
    default: break;
  }
  if (op == nullptr) {  // An inject or a copied reply, which has failed.
    require(done.status != Errc::ok, "an inject completed");
    for (Op* each : process.open) {
      if (each->kind == Operation::send && each->copy && !each->outcome && each->counter.failed > 0 &&
          each->has_no_context && each->other == &records_.behind(process, done.peer))
        end(*each, done.status, each->other);
    }
    return;
  }
  require(op->accepted, "operation {} was refused, and has completed", op->number);
  require(!op->outcome, "operation {} completed twice", op->number);
  Process* other = done.peer != any_peer ? &records_.behind(process, done.peer) : nullptr;
  require(op->other == nullptr || other == op->other, "operation {} names the wrong peer", op->number);
  if (done.operation == Operation::receive && (done.tagged ? done.tag << 32 != 0 : done.has_data))
    on_message(*op, done);
  else if (done.operation == Operation::receive)
    require(done.status != Errc::ok, "receive {} succeeded without a message", op->number);
  if (op->many && !done.released) return;
  if (op->kind == Operation::call && (done.status == Errc::ok || done.status == Errc::truncated)) {
    require(op->reply_size == done.size + done.cut &&
                equal(op->sink.bytes().first(done.size), content(op->number + 1, done.size)),
            "call {} got a wrong reply", op->number);
  }
  end(*op, done.status == Errc::truncated ? Errc::ok : done.status, other);
}

Op& Audit::arrive(std::uint64_t number, Process& receiver, Peer from) {
  require(number > 0 && number <= records_.ops.size(), "something arrived that was never sent");
  Op& sent = records_.ops[number - 1];
  require(sent.other == &receiver && sent.owner == &records_.behind(receiver, from), "{} went astray",
          number);
  require(sent.accepted, "{} was refused, and has arrived", number);
  require(!std::exchange(sent.received, true), "{} arrived twice", number);
  return sent;
}

void Audit::on_message(Op& receive, const Completion& done) {
  Op& sent = arrive(done.tagged ? done.tag & 0xffffffff : done.data, *receive.owner, done.peer);
  require(receive.group == Op::any_group || receive.group == sent.group,
          "receive {} took a message that it does not match", receive.number);
  if (done.status != Errc::ok && done.status != Errc::truncated) {
    sent.lost_in_transit = is_departure(done.status) || done.status == Errc::abandoned;
    return check_failure(receive, done.status, sent.owner);
  }
  const MutableBytes buffer = receive.sink.bytes();
  const auto offset = static_cast<std::size_t>(done.buffer - buffer.data());
  require(done.size == std::min(sent.size, buffer.size()) && done.cut == sent.size - done.size &&
              (done.cut > 0) == (done.status == Errc::truncated),
          "message {} has the wrong size", sent.number);
  require(equal(buffer.subspan(offset, done.size), content(sent.number, done.size)),
          "message {} has wrong bytes", sent.number);
  require(done.has_data == sent.has_data && (!sent.has_data || done.data == sent.data()),
          "message {} has wrong data", sent.number);
  if (receive.ordered) sent.place = {receive.turn, offset};
}

Op& Audit::on_call(Process& server, const ActiveMessage& message) {
  Op& call = arrive(message.data.value_or(0), server, message.peer);
  require(equal(message.bytes, content(call.number, call.size)), "call {} has wrong bytes", call.number);
  require(std::exchange(server.last_call_from[call.owner->number], call.number) < call.number,
          "call {} was overtaken", call.number);
  return call;
}

void Audit::on_discard(Process& receiver, const Envelope& envelope) {
  arrive(envelope.tag != 0 ? envelope.tag & 0xffffffff : envelope.data.value_or(0), receiver, envelope.peer);
}

void Audit::on_refusal(Op& op, const Status& status) {
  if (status != Errc::busy) check_failure(op, status.code(), op.other);
  op.accepted = false;
  op.source.take_back();
  op.sink.take_back();
}

void Audit::end(Op& op, Errc status, Process* other) {
  op.outcome = status;
  if (Zone* zone = op.zone) {
    zone->open_writes -= is_write(op) ? 1 : 0;
    zone->open_long_gets -= op.kind == Operation::get && op.size > max_inject_size ? 1 : 0;
    zone->known &= status == Errc::ok || !is_write(op);
  }
  status == Errc::ok ? check_success(op) : check_failure(op, status, other);
  op.source.take_back();
  op.sink.take_back();
}

void Audit::check_success(Op& op) {
  require(op.due == Errc::ok, "operation {} should have failed", op.number);
  require(op.kind != Operation::watch, "a watch succeeded");
  if (op.kind == Operation::send && op.owner != op.other) {
    const Pipe& pipe = records_.network.pipe(op.owner->number, op.other->number);
    const std::uint64_t reached = op.level == Level::delivered ? pipe.read
                                  : op.level == Level::arrived && !records_.network.character.shared_memory
                                      ? pipe.arrived
                                      : pipe.accepted;
    require(reached > op.pipe_start, "send {} completed before its level", op.number);
  }
  if (op.kind == Operation::flush && op.level != Level::reusable) {
    for (Op& earlier : records_.ops) {
      if (earlier.number >= op.number) break;
      earlier.promised |= earlier.owner == op.owner && earlier.other == op.other;
    }
  }
  Zone* zone = op.zone;
  if (zone == nullptr || !zone->known) return;
  if (!op.result.empty() && !equal(op.sink.bytes(), op.result)) {
    // A reply may overtake the news that an earlier write has been refused as `after_failure`.
    const auto may_be_refused = [&](const Op& it) {
      return it.number < op.number && it.zone == zone && it.accepted && is_write(it) && it.dependent &&
             !it.outcome;
    };
    require(std::ranges::any_of(records_.ops, may_be_refused), "operation {} fetched a wrong value",
            op.number);
    zone->fetched_other = op.number;
  }
  require(zone->open_writes > 0 || !zone->fetched_other,
          "operation {} fetched a wrong value, and no write failed", zone->fetched_other.value_or(0));
  if (is_write(op) && zone->open_writes == 0) {
    require(equal(zone->at_revocation ? *zone->at_revocation : zone->memory.bytes(), zone->expected),
            "operation {} succeeded, and its region has wrong bytes", op.number);
  }
}

/// A failure must have its cause.
void Audit::check_failure(const Op& op, Errc status, const Process* other) {
  const Process& owner = *op.owner;
  const auto of_other = [&](auto holds) {
    return other != nullptr ? holds(*other) : std::ranges::any_of(records_.processes, holds);
  };
  bool caused = status == op.due;
  switch (status) {
    case Errc::cancelled: caused = op.cancelled || !owner.running(); break;
    case Errc::closed: caused = !owner.running(); break;
    case Errc::timed_out:
      caused = records_.network.now() >= std::min(op.deadline, owner.close_deadline);
      break;
    case Errc::peer_closed: caused = of_other([](const Process& it) { return it.has_begun_close; }); break;
    case Errc::peer_died:
    case Errc::peer_unreachable:
      caused = of_other([&](const Process& it) {
        const Pipe& way = records_.network.pipe(owner.number, it.number);
        return way.ended != Errc::ok ||
               (way.lost_rdma_ops && op.zone != nullptr && status == Errc::peer_unreachable);
      });
      break;
    case Errc::no_resources:
      caused = owner.heap.has_refused || (other != nullptr && other->heap.has_refused);
      break;
    case Errc::abandoned: caused = of_other([](const Process& it) { return it.has_cancelled; }); break;
    case Errc::flooded: caused = records_.limits.unexpected_bytes < 1 << 20; break;
    case Errc::after_failure:
      caused = op.dependent && std::ranges::any_of(records_.ops, [&](const Op& each) {
                 return each.number < op.number && each.accepted && each.owner == &owner &&
                        (other == nullptr || each.other == other) &&
                        (each.due != Errc::ok || each.outcome.value_or(Errc::cancelled) != Errc::ok);
               });
      break;
    case Errc::too_large:
      caused = op.kind == Operation::call && op.size > records_.limits.unexpected_bytes;
      break;
    case Errc::bad_key: caused |= op.zone != nullptr && op.zone->at_revocation.has_value(); break;
    default: break;
  }
  require(caused, "operation {} failed without cause: {}", op.number, describe(status));
}

void Audit::on_closed(Process& process, const CloseReport& report, bool at_exit) {
  require(at_exit || process.open.empty(), "operation {} outlived close",
          process.open.empty() ? 0 : process.open[0]->number);
  std::set<const Process*> named;
  for (const auto& [peer, reason] : report.unconfirmed) {
    const Process& other = records_.behind(process, peer);
    named.insert(&other);
    Op close;
    close.owner = &process;
    close.number = records_.ops.size() + 1;
    close.dependent = true;
    check_failure(close, reason, &other);
  }
  for (Op& op : records_.ops) {
    // At exit, nobody hears of a send that was dropped for its buffer or its deadline.
    if (op.owner != &process || named.contains(op.other) ||
        (at_exit && !op.outcome && (!op.copy || op.deadline != never)))
      continue;
    op.promised = true;
    // Close ends what has arrived and is not yet acknowledged.
    if (op.outcome == Errc::cancelled && !op.cancelled && op.kind == Operation::send) op.outcome = Errc::ok;
  }
}

void Audit::check_that_the_dead_are_known() {
  for (const Process& process : records_.processes) {
    if (!process.running()) continue;
    for (const Op* op : process.open) {
      if (op->other == nullptr) continue;
      const bool gone = op->kind == Operation::watch
                            ? !op->other->running()
                            : op->other->state == Process::State::killed && !op->other->has_begun_close;
      require(!gone, "operation {} still waits for a peer that has gone", op->number);
    }
  }
}

void Audit::check_deliveries() {
  std::map<std::tuple<Process*, Process*, std::uint64_t>, const Op*> latest;
  for (const Op& op : records_.ops) {
    if (op.place) {
      const Op* earlier = std::exchange(latest[{op.owner, op.other, op.group}], &op);
      require(earlier == nullptr || earlier->place <= op.place, "message {} overtook an earlier one",
              op.number);
    }
    const bool notifies = op.kind == Operation::send || (op.zone != nullptr && op.has_data);
    if (!op.accepted || !notifies || !op.other->running() || op.due != Errc::ok ||
        op.outcome.value_or(Errc::ok) != Errc::ok)
      continue;
    // A receiver that was refused memory may have dropped a peer, with all that it had sent.
    if (op.other->heap.has_refused && !records_.in_touch(*op.other, *op.owner)) continue;
    const bool confirmed =
        (op.outcome &&
         (op.level != Level::reusable || (op.owner->running() && records_.in_touch(*op.owner, *op.other)))) ||
        (op.promised && op.kind == Operation::send);
    require(!confirmed || (op.received && !op.lost_in_transit), "{} was confirmed, and is lost", op.number);
  }
}

void Audit::check_remains() {
  for (const Op& op : records_.ops) {
    require(!op.source.touched_since() && !op.sink.touched_since(),
            "operation {}'s buffer was written after its end", op.number);
    if (!op.counted || op.many || (op.accepted && !op.outcome)) continue;
    require(op.counter.succeeded + op.counter.failed == (op.accepted ? 1 : 0),
            "operation {} was not counted once", op.number);
  }
  for (const Zone& zone : records_.zones)
    require(!zone.memory.touched_since(), "a revoked region was written");
  for (const Process& process : records_.processes)
    require(process.heap.bytes == 0, "process {} leaked {} bytes", process.number, process.heap.bytes);
}

}  // namespace sennit::sim
