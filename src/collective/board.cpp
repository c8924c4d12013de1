#include "collective/board.hpp"

#include "collective/algorithm/algorithms.hpp"

namespace sennit::detail {
namespace {

// Each takes a descriptor at its rank 0.
constexpr std::size_t most_boards = 32;
// For about as long as a line takes to cross between far cores.
constexpr int looks_in_a_call = 3000;
constexpr std::uint32_t setup_signature = ~1U;

}  // namespace

bool Board::suits(const Collective& what) const {
  return topology_.one_host() && topology_.size() > 1 && topology_.size() <= most_members &&
         (what.kind == Collective::Kind::barrier ||
          (what.kind == Collective::Kind::all_reduce && !what.source.empty() &&
           what.source.size() <= most_bytes));
}

/// At rank 0. A member has the window before the message that tells it the key.
void Board::offer() {
  if (count_ >= most_boards) return;
  const Result<Allocated> region = engine_.allocate(2 * members_.size() * sizeof(Slot), {});
  if (!region) return;
  allocated_ = true;
  ++count_;
  offer_ = {1, static_cast<std::uint64_t>(region->key)};
  mapped_.memory = region->memory;
  for (const Peer peer : std::span(members_).subspan(1)) engine_.share(peer, region->key);
}

bool Board::prepare(Executor& executor) {
  if (stage_ == Stage::decided || uses_ < engine_.limits().collectives_before_board) return true;
  const MutableBytes offer_bytes = std::as_writable_bytes(std::span(offer_));
  if (stage_ == Stage::unused) {
    if (topology_.me() == 0) offer();
    for (Rank rank = 1; topology_.me() == 0 && rank < members_.size(); ++rank) setup_.send(rank, offer_bytes);
    if (topology_.me() != 0) setup_.receive(0, offer_bytes);
    stage_ = Stage::telling;
  }
  if (stage_ == Stage::telling) {
    if (!executor.advance(setup_, setup_signature)) return false;
    if (topology_.me() != 0 && offer_[0] != 0) {
      if (Result<Mapped> window = engine_.map(members_[0], Key{offer_[1]})) mapped_ = std::move(*window);
    }
    vote_ = mapped_.memory.size() == 2 * members_.size() * sizeof(Slot) ? 1 : 0;
    setup_.clear();
    setup_.reduce_with({ReduceOp::bit_and, DataType::uint8});
    algorithm::all_reduce(setup_, topology_, bytes_of(vote_), std::as_writable_bytes(std::span(&vote_, 1)));
    stage_ = Stage::voting;
  }
  if (!executor.advance(setup_, setup_signature)) return false;
  stage_ = Stage::decided;
  setup_ = {};
  vote_ != 0 ? void(slots_ = reinterpret_cast<Slot*>(mapped_.memory.data())) : release();
  return true;
}

void Board::release() noexcept {
  if (std::exchange(waiting_, false)) engine_.stop_polling(*this);
  stop_watching();
  slots_ = nullptr;
  mapped_ = {};
  if (!std::exchange(allocated_, false)) return;
  --count_;
  // The others keep their mappings, and so can still read the last round.
  (void)engine_.revoke(Key{offer_[1]});
}

bool Board::advance(const Collective& what, const Schedule& schedule, std::uint32_t signature) {
  const Bytes values = what.kind == Collective::Kind::barrier ? Bytes() : what.source;
  if (!waiting_) [[likely]] {
    ++round_;
    missing_ = 0;
    signature_ = signature | static_cast<std::uint32_t>(values.size()) << 16;
    Slot& own = slot_of(topology_.me());
    copy_bytes(own.values.data(), values.data(), values.size());
    own.signature = signature_;
    own.round.store(round_, std::memory_order_release);
    // With too few cores, the member that is missing may be waiting for this one's.
    for (int looks = engine_.oversubscribed() ? 1 : looks_in_a_call; !have_all_come();) {
      if (--looks > 0 && !failure_) continue;
      waiting_ = true;
      waiting_since_ = never;
      engine_.start_polling(*this);
      return false;
    }
  } else {
    if (!have_all_come()) return false;
    waiting_ = false;
    engine_.stop_polling(*this);
  }
  if (!values.empty()) combine_all(what.result, schedule);
  return true;
}

bool Board::have_all_come() {
  for (; missing_ < members_.size(); ++missing_) {
    if (missing_ == topology_.me()) continue;
    const Slot& slot = slot_of(missing_);
    if (slot.round.load(std::memory_order_acquire) != round_) return false;
    if (watching_) [[unlikely]]
      stop_watching();
    if (slot.signature == signature_) continue;
    failure_ = {Errc::mismatch, members_[missing_]};
    return false;
  }
  return true;
}

/// In the order of the all-reduce by doubling: the first few members pair off, and the rest is a balanced
/// tree.
void Board::combine_all(MutableBytes result, const Schedule& schedule) const {
  const std::size_t count = schedule.elements_in(result.size());
  const Combine combine = schedule.kernel();
  if (members_.size() == 2)
    return combine(result.data(), slot_of(0).values.data(), slot_of(1).values.data(), count);
  const std::size_t size = std::bit_floor(members_.size());
  const std::size_t pairs = members_.size() - size;
  std::array<decltype(Slot::values), most_members> partial;
  for (std::size_t i = 0; i < size; ++i) {
    i < pairs
        ? combine(partial[i].data(), slot_of(2 * i).values.data(), slot_of(2 * i + 1).values.data(), count)
        : void(partial[i] = slot_of(i + pairs).values);
  }
  for (std::size_t bit = 1; bit < size; bit *= 2) {
    for (std::size_t i = 0; i < size; i += 2 * bit)
      combine(partial[i].data(), partial[i].data(), partial[i + bit].data(), count);
  }
  copy_bytes(result.data(), partial[0].data(), result.size());
}

void Board::poll() noexcept {
  if (have_all_come() || failure_) engine_.completions().schedule(owner_);
}

/// A store wakes nobody, so a sleeper has to look now and then, which adds at most an eighth to its wait.
Time Board::tick(Time now) noexcept try {
  waiting_since_ = std::min(waiting_since_, now);
  // No message matches this. It ends if the member goes, and shows whom the endpoint is waiting for.
  if (!watching_ && missing_ < members_.size() && now - waiting_since_ > 1ms) {
    watching_ = true;
    engine_.receive({Space::board, members_[missing_], id_, this}, MutableBytes());
  }
  return now + std::min<Duration>((now - waiting_since_) / 8, 100ms);
} catch (const std::bad_alloc&) {
  watching_ = false;
  return now + 1ms;
}

void Board::stop_watching() {
  if (std::exchange(watching_, false)) engine_.cancel(*this);
}

bool Board::on_end(const Completion& done) noexcept {
  if (!std::exchange(watching_, false)) return false;
  // It may have done its part before it went.
  if (slot_of(missing_).round.load(std::memory_order_acquire) != round_) failure_ = {done.status, done.peer};
  return false;
}

}  // namespace sennit::detail
