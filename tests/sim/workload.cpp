#include "sim/workload.hpp"

namespace sennit::sim {
namespace {

constexpr HandlerId served{1};
constexpr std::uint64_t number_bits = 0xffffffff;

Tag tag_of(std::uint64_t group, std::uint64_t number = 0) {
  return group == 0 ? untagged : Tag(group << 32 | number);
}

void add_to(std::byte* word, std::uint64_t value) { store(word, load<std::uint64_t>(word) + value); }

}  // namespace

Workload::Workload(Records& records, Audit& audit)
    : records_(records),
      audit_(audit),
      dice_(records.dice),
      odds_of_timeout_(dice_.pick<std::size_t>({0, 0, 4, 20})),
      flooding_(dice_.one_in(6)) {
  // Runs that leave some actions out, and overdo others, reach states that an even mix would not.
  using W = Workload;
  for (const Action action : {&W::send, &W::send, &W::send, &W::receive, &W::receive, &W::claim, &W::put,
                              &W::get, &W::add, &W::call, &W::settle_debts})
    repertoire_.insert(repertoire_.end(), dice_.pick<std::size_t>({0, 2, 4, 10}), action);
  for (const Action action : {&W::revoke, &W::flush, &W::watch, &W::cancel_any, &W::cancel_any})
    repertoire_.insert(repertoire_.end(), dice_.below(3), action);
  repertoire_.insert(repertoire_.end(), flooding_ ? 100 : 1, &W::send);
}

void Workload::act(Process& process) {
  Process& other = records_.processes[dice_.below(records_.processes.size())];
  if ((&other == &process || !other.running()) && !dice_.one_in(4)) return;
  if (const std::optional<Peer> peer = meet(process, other))
    (this->*repertoire_[dice_.below(repertoire_.size())])(process, other, *peer);
  audit_.collect(process);
}

std::optional<Peer> Workload::meet(Process& process, Process& other) {
  if (process.peers.contains(other.number)) return process.peers[other.number];
  const bool by_port = dice_.one_in(3);
  const Result<Peer> peer = process.call([&] {
    return process.engine->add_peer(by_port ? Contact{.port = other.contact.port} : other.contact);
  });
  // The port may still stand for the process that had it before.
  if (peer && process.engine->contact_of(*peer)->names_port())
    process.process_of.try_emplace(*peer, other.number);
  if (!peer || &records_.behind(process, *peer) != &other) return std::nullopt;
  if (by_port) process.notebook.named[*peer] = other.number;
  return process.peers[other.number] = *peer;
}

Op& Workload::open(Operation kind, Process& owner, Process* other, std::size_t size) {
  Op& op = records_.ops.emplace_back();
  op.number = records_.ops.size();
  op.kind = kind;
  op.owner = &owner;
  op.other = other;
  op.size = size;
  if (other != nullptr) op.pipe_start = records_.network.pipe(owner.number, other->number).accepted;
  return op;
}

template <typename Call>
bool Workload::post(Op& op, Call call) {
  op.accepted = true;
  const Status status = op.owner->call([&]() -> Status { return call(*op.owner->engine); });
  if (records_.verbose) {
    fmt::print("process {} posts {} of kind {}, size {} and level {} for process {}: {}\n", op.owner->number,
               op.number, int(op.kind), op.size, int(op.level),
               op.other != nullptr ? int(op.other->number) : -1, status.message());
  }
  status ? op.owner->open.push_back(&op) : audit_.on_refusal(op, status);
  if (op.copy) op.source.take_back();
  return status.ok();
}

std::size_t Workload::any_size() {
  return dice_.below(dice_.pick<std::size_t>({2, 60, 60, 60, 4200, longest_message}));
}

Duration Workload::any_timeout(Op& op) {
  if (!dice_.one_in(odds_of_timeout_)) return forever;
  const Duration timeout = 1us * dice_.below(20'000);
  op.deadline = records_.network.now() + timeout;
  op.owner->has_cancelled = true;
  return timeout;
}

template <typename Piece>
std::array<Piece, 3> Workload::split(Piece whole) {
  const std::size_t first = dice_.below(whole.size() + 1);
  return {whole.first(first), whole.subspan(first, 0), whole.subspan(first)};
}

void Workload::send(Process& process, Process& other, Peer peer) {
  Op& op = open(Operation::send, process, &other, any_size());
  op.group = flooding_ ? 1 : dice_.below(3);
  op.has_data = op.group == 0 || dice_.one_in(2);
  op.source = OwnedBytes(content(op.number, op.size));
  op.copy = op.size <= std::min<std::size_t>(max_inject_size,
                                             static_cast<std::size_t>(records_.limits.credit_bytes)) &&
            dice_.one_in(2);
  op.has_no_context = op.copy && dice_.one_in(2);
  op.quiet = op.has_no_context || dice_.one_in(5);

  const Tag tag = tag_of(op.group, op.number);
  const Bytes bytes = op.source.bytes();
  const std::optional<std::uint64_t> data = op.has_data ? std::optional(op.data()) : std::nullopt;
  if (op.has_no_context) {
    return void(post(op, [&](Engine& it) {
      if (dice_.one_in(2) || !it.inject_at_once(peer, tag, bytes, {.data = data}))
        return it.inject(peer, tag, bytes, {data, &op.counter});
      ++op.counter.succeeded;
      return Status();
    }));
  }

  op.level = dice_.pick({Level::reusable, Level::reusable, Level::arrived, Level::delivered});
  op.dependent = dice_.one_in(20);
  const SendOptions options{.context = &op,
                            .data = data,
                            .level = op.level,
                            .quiet = op.quiet,
                            .copy = op.copy,
                            .fence = op.dependent,
                            .unordered = dice_.one_in(5),
                            .counter = &op.counter,
                            .timeout = any_timeout(op)};
  post(op, [&](Engine& it) {
    return dice_.one_in(4) ? it.send(peer, tag, split(bytes), options) : it.send(peer, tag, bytes, options);
  });
}

bool Workload::send_copy(Process& from, Process& to, std::size_t size) {
  const Peer peer = from.peers.at(to.number);
  Op& op = open(Operation::send, from, &to, size);
  op.group = 1;
  const bool accepted = post(op, [&](Engine& it) {
    return it.send(peer, tag_of(op.group, op.number), content(op.number, size),
                   {.context = &op, .copy = true, .counter = &op.counter});
  });
  audit_.collect(from);
  return accepted;
}

void Workload::receive(Process& process, Process& other, Peer peer) {
  if (dice_.one_in(2)) peer = any_peer;
  Op& op = open(Operation::receive, process, peer != any_peer ? &other : nullptr,
                dice_.one_in(4) ? any_size() : longest_message);
  op.group = flooding_ ? 2 : dice_.below(3);
  op.turn = op.number;
  op.many = op.size > 0 && dice_.one_in(8);
  // One for a port is posted anew if that turns out to be a peer that is known already.
  op.ordered = !process.notebook.named.contains(peer);
  op.sink = OwnedBytes(op.size);
  op.counted = dice_.one_in(3);  // Only those without a counter take the engine's shortcuts.
  const ReceiveOptions options{.context = &op,
                               .ignore = number_bits,
                               .counter = op.counted ? &op.counter : nullptr,
                               .timeout = any_timeout(op)};
  const MutableBytes buffer = op.sink.bytes();
  post(op, [&](Engine& it) {
    if (op.many) return it.receive_many(peer, tag_of(op.group), buffer, dice_.below(5000), options);
    if (dice_.one_in(4)) return it.receive(peer, tag_of(op.group), split(buffer), options);
    return it.receive_at_once(peer, tag_of(op.group), buffer, options)
               ? Status()
               : it.receive(peer, tag_of(op.group), std::array{buffer}, options);
  });
}

void Workload::claim(Process& process, Process& /*other*/, Peer peer) {
  const bool keep = dice_.one_in(2);
  const Result<Claim> found = process.call([&] {
    return process.engine->probe(dice_.one_in(2) ? peer : any_peer, tag_of(dice_.below(3)), number_bits,
                                 keep);
  });
  if (found && keep) process.claims.push_back({*found, open(Operation::receive, process, nullptr).number});
}

void Workload::take_claim(Process& process) {
  const Claim claim = process.claims.back().claim;
  const std::uint64_t turn = process.claims.back().turn;
  if (dice_.one_in(5)) {
    if (!process.call([&] { return process.engine->receive(claim, {}, {}, true); })) return;
    audit_.on_discard(process, claim.envelope);
  } else {
    Op& op = open(Operation::receive, process, nullptr, claim.envelope.size);
    op.group = Op::any_group;
    op.turn = turn;
    op.sink = OwnedBytes(op.size);
    if (!post(op, [&](Engine& it) {
          return it.receive(claim, split(op.sink.bytes()), {.context = &op, .counter = &op.counter}, false);
        }))
      return;
  }
  process.claims.pop_back();
}

Op* Workload::open_access(Operation kind, Process& owner, Process& other, std::size_t size) {
  Zone*& zone = owner.zones[other.number];
  if ((zone == nullptr || !zone->known) && other.running()) {
    Zone& fresh = records_.zones.emplace_back(Zone{&other});
    other.notebook.to_allocate = fresh.memory.bytes().data();
    const Result<Key> key = other.call([&]() -> Result<Key> {
      if (dice_.one_in(3)) return other.engine->expose(fresh.memory.bytes(), {});
      const Result<Allocated> made = other.engine->allocate(Zone::size, {});
      return made ? Result<Key>(made->key) : made.status();
    });
    if (!key) return nullptr;
    fresh.key = *key;
    zone = &fresh;
  }
  if (zone == nullptr) return nullptr;
  Op& op = open(kind, owner, &other, size);
  op.zone = zone;
  op.level = Level::delivered;
  op.quiet = kind != Operation::get && dice_.one_in(5);
  op.has_data = kind != Operation::get && dice_.one_in(3);
  if (dice_.one_in(15)) op.due = dice_.pick({Errc::bad_key, Errc::out_of_bounds});
  return &op;
}

RemoteOptions Workload::options_for(Op& access) {
  const bool fence = dice_.one_in(10);
  const bool unordered = access.zone->open_long_gets == 0 && dice_.one_in(3);
  access.dependent = fence || (access.has_data && !unordered);
  return {.context = &access,
          .data = access.has_data ? std::optional(access.number) : std::nullopt,
          .quiet = access.quiet,
          .copy = access.copy,
          .fence = fence,
          .unordered = unordered,
          .counter = &access.counter,
          .timeout = any_timeout(access)};
}

Remote Workload::aim(Op& access, std::size_t offset) {
  if (access.due == Errc::out_of_bounds)
    offset = dice_.pick<std::size_t>({Zone::size - access.size + 1, -access.size});
  return {access.due == Errc::bad_key ? Key{1} : access.zone->key, offset};
}

/// The same bytes as a single put or get would move, as ranges in any order.
Status Workload::as_batch(Engine& engine, Op& access, Peer peer, Remote at, const RemoteOptions& options) {
  const MutableBytes bytes = access.kind == Operation::put ? access.source.bytes() : access.sink.bytes();
  const Result<Key> local = engine.expose(bytes, {.readable = false, .writable = false});
  if (!local) return local.status();
  std::vector<Range> ranges;
  const auto longest = dice_.pick<std::size_t>({40, 5000});
  for (std::size_t start = 0; start < bytes.size();) {
    const std::size_t size = std::min(dice_.below(longest), bytes.size() - start);
    ranges.push_back({start, at.offset + start, size});
    std::swap(ranges.back(), ranges[dice_.below(ranges.size())]);
    start += size;
  }
  const Result<Batch> batch = engine.prepare(*local, peer, at.key, ranges);
  if (!batch) return batch.status();
  const auto release = [&](const Batch* it) { engine.release(*it).check(); };
  const std::unique_ptr<const Batch, decltype(release)> released(&*batch, release);
  return engine.transfer(access.kind, *batch, {}, options);
}

bool Workload::suits_batch(const Op& access) {
  // The audit takes a short get to be read at once.
  return !access.copy && access.due != Errc::out_of_bounds &&
         (access.kind == Operation::put || access.size > max_inject_size) && dice_.one_in(4);
}

void Workload::put(Process& process, Process& other, Peer peer) {
  Op* op = open_access(Operation::put, process, other, 1 + any_size());
  if (op == nullptr) return;
  Zone& zone = *op->zone;
  op->source = OwnedBytes(content(op->number, op->size));
  op->copy = op->size <= max_inject_size && dice_.one_in(3);
  const std::size_t offset = Zone::data + dice_.below(longest_message - op->size + 1);
  RemoteOptions options = options_for(*op);
  if (dice_.one_in(3)) options.signal = Signal{{zone.key, Zone::signal}, op->number, true};
  op->dependent |= options.signal && !options.unordered;
  if (!post(*op,
            [&](Engine& it) {
              if (suits_batch(*op)) return as_batch(it, *op, peer, aim(*op, offset), options);
              return it.put(peer, aim(*op, offset), split<Bytes>(op->source.bytes()), options);
            }) ||
      op->due != Errc::ok)
    return;
  ++zone.open_writes;
  std::ranges::copy(content(op->number, op->size), &zone.expected[offset]);
  if (options.signal) add_to(&zone.expected[Zone::signal], op->number);
}

void Workload::get(Process& process, Process& other, Peer peer) {
  Op* op = open_access(Operation::get, process, other, 1 + any_size());
  if (op == nullptr) return;
  const Bytes wanted = Bytes(op->zone->expected).subspan(dice_.below(Zone::size - op->size + 1), op->size);
  op->result.assign(wanted.begin(), wanted.end());
  op->sink = OwnedBytes(op->size);
  const Remote at = aim(*op, static_cast<std::size_t>(wanted.data() - op->zone->expected.data()));
  const RemoteOptions options = options_for(*op);
  if (post(*op,
           [&](Engine& it) {
             if (suits_batch(*op)) return as_batch(it, *op, peer, at, options);
             return dice_.one_in(2) ? it.get(peer, at, split(op->sink.bytes()), options)
                                    : it.get(peer, at, std::array{op->sink.bytes()}, options);
           }) &&
      op->size > max_inject_size)
    ++op->zone->open_long_gets;
}

void Workload::add(Process& process, Process& other, Peer peer) {
  Op* op = open_access(dice_.pick({Operation::atomic, Operation::fetch_atomic}), process, other,
                       sizeof(std::uint64_t));
  if (op == nullptr) return;
  std::byte* word = &op->zone->expected[Zone::counter];
  op->sink = OwnedBytes(op->size);
  const std::array pieces{op->sink.bytes()};
  const std::span<const MutableBytes> fetched = pieces;
  const std::span<const MutableBytes>* results = nullptr;
  if (op->kind == Operation::fetch_atomic) {
    results = &fetched;
    op->result.assign(word, word + op->size);
  }
  const Atomic sum{AtomicOp::sum, AtomicType::uint64, bytes_of(op->number)};
  const RemoteOptions options = options_for(*op);
  if (!post(*op,
            [&](Engine& it) { return it.atomic(peer, aim(*op, Zone::counter), sum, results, options); }) ||
      op->due != Errc::ok)
    return;
  ++op->zone->open_writes;
  add_to(word, op->number);
}

void Workload::revoke(Process& process, Process& other, Peer /*peer*/) {
  Zone* zone = other.zones[process.number];
  if (zone != nullptr && process.call([&] { return process.engine->revoke(zone->key); })) zone->revoke();
}

void Workload::call(Process& process, Process& other, Peer peer) {
  Op& op = open(Operation::call, process, &other, any_size());
  op.source = OwnedBytes(content(op.number, op.size));
  op.sink = OwnedBytes(dice_.one_in(4) ? any_size() : longest_message);
  if (dice_.one_in(15)) op.due = Errc::no_handler;
  const CallOptions options{
      .context = &op, .data = op.number, .counter = &op.counter, .timeout = any_timeout(op)};
  const std::array whole{Bytes(op.source.bytes())};
  post(op, [&](Engine& it) {
    return it.call(peer, op.due == Errc::ok ? served : HandlerId{2}, whole, split(op.sink.bytes()), options);
  });
}

void Workload::install_handler(Process& process) {
  const Heap::Scope own;
  process.engine
      ->set_handler(served,
                    [this, &process](ActiveMessage& message) {
                      const Heap::Scope inside;
                      try {
                        Op& call = audit_.on_call(process, message);
                        call.reply_size = 0;
                        if (dice_.one_in(5) || (dice_.one_in(2) && reply(process, message.ticket, call)))
                          return;
                        message.deferred = true;
                        process.tickets.emplace_back(message.ticket, &call);
                      } catch (const BrokenPromise& broken) {
                        process.complaint = broken.what();  // The engine would swallow it.
                      }
                    })
      .check();
}

bool Workload::reply(Process& process, Ticket ticket, Op& call) {
  Op& op = open(Operation::reply, process, call.owner, any_size());
  call.reply_size = op.size;
  op.source = OwnedBytes(content(call.number + 1, op.size));
  op.counted = false;
  op.copy = dice_.one_in(2);
  Status status;
  const std::array whole{Bytes(op.source.bytes())};
  if (post(op,
           [&](Engine& it) {
             return status = it.reply(ticket, whole,
                                      {.context = op.copy ? nullptr : &op,
                                       .borrow = !op.copy,
                                       .timeout = op.copy ? forever : any_timeout(op)});
           }) &&
      op.copy)
    op.outcome = Errc::ok;
  return op.accepted || !status.ok();
}

void Workload::settle_debts(Process& process, Process& /*other*/, Peer /*peer*/) {
  if (!process.claims.empty()) take_claim(process);
  if (!process.tickets.empty() &&
      reply(process, process.tickets.back().first, *process.tickets.back().second))
    process.tickets.pop_back();
}

void Workload::flush(Process& process, Process& other, Peer peer) {
  if (dice_.one_in(4)) peer = any_peer;
  Op& op = open(Operation::flush, process, peer != any_peer ? &other : nullptr);
  op.level = dice_.pick({Level::reusable, Level::arrived, Level::delivered});
  op.counted = false;
  op.dependent = true;
  const FlushOptions options{&op, op.level, any_timeout(op)};
  post(op, [&](Engine& it) { return it.flush(peer, options); });
}

void Workload::watch(Process& process, Process& other, Peer peer) {
  Op& op = open(Operation::watch, process, &other);
  op.counted = false;
  post(op, [&](Engine& it) { return it.watch(peer, &op); });
}

void Workload::cancel_any(Process& process, Process& /*other*/, Peer /*peer*/) {
  if (!process.open.empty()) cancel(*process.open[dice_.below(process.open.size())], dice_.one_in(2));
}

void Workload::cancel(Op& op, bool even_if_matched) {
  Process& process = *op.owner;
  const Status status = process.call([&] {
    return process.engine->cancel(&op, {even_if_matched, dice_.one_in(2)});
  });
  if (records_.verbose)
    fmt::print("process {} cancels {}: {}\n", process.number, op.number, status.message());
  op.cancelled |= status.ok();
  process.has_cancelled |= status.ok();
  audit_.collect(process);
  const bool must_end = op.kind == Operation::receive ? even_if_matched : !op.has_no_context;
  require(op.outcome || !must_end, "operation {} outlived its cancellation", op.number);
}

void Workload::oblige(Process& process) {
  settle_debts(process, process, any_peer);
  for (const bool tagged : {false, true}) {
    Op*& waiting = process.catch_all[tagged ? 1 : 0];
    while (waiting == nullptr || waiting->outcome) {
      Op& op = *(waiting = &open(Operation::receive, process, nullptr, longest_message));
      op.group = Op::any_group;
      op.turn = op.number;
      op.sink = OwnedBytes(op.size);
      post(op, [&](Engine& it) {
        return it.receive(any_peer, tag_of(tagged ? 1 : 0), std::array{op.sink.bytes()},
                          {.context = &op, .ignore = ~0ULL, .counter = &op.counter});
      });
      audit_.collect(process);
    }
  }
  audit_.collect(process);
}

}  // namespace sennit::sim
