#include "sim/sim_nic.hpp"

#include "sim/heap.hpp"

namespace sennit::sim {

template <typename Handle>
struct SimNic::Registered final : Handle {
  Registered(Network& its, MutableBytes memory) : network(its), number(++network.registrations) {
    network.registered[number] = memory;
  }
  Registered(const Registered&) = delete;
  Registered& operator=(const Registered&) = delete;
  ~Registered() override { network.registered.erase(number); }

  Network& network;
  std::uint64_t number;
};

struct SimNic::Reading final : Fetch {
  Reading(SimNic& its, const Read& read) : nic(its), number(++nic.network_.registrations) {
    nic.reads_[number] = read;
  }
  Reading(const Reading&) = delete;
  Reading& operator=(const Reading&) = delete;
  ~Reading() override { nic.reads_.erase(number); }

  SimNic& nic;
  std::uint64_t number;
};

std::unique_ptr<Loan> SimNic::lend(Bytes bytes) noexcept {
  if (!network_.character.has_nic || network_.dice.one_in(4)) return nullptr;
  const Heap::Scope own;
  auto loan = std::make_unique<Registered<Loan>>(
      network_, MutableBytes(const_cast<std::byte*>(bytes.data()), bytes.size()));
  loan->buffer = {.address = 1, .guard = loan->number, .key = loan->number};
  return loan;
}

std::unique_ptr<Fetch> SimNic::fetch(const RemoteBuffer& from, MutableBytes into,
                                     std::uint64_t transfer) noexcept {
  if (from.key == 0 || network_.dice.one_in(4)) return nullptr;
  const Heap::Scope own;
  return std::make_unique<Reading>(*this, Read{from.key, into, transfer});
}

bool SimNic::open(MutableBytes memory, std::unique_ptr<Opening>& opening) {
  if (!network_.character.has_nic || network_.dice.one_in(4)) return false;
  if (opening != nullptr) return true;
  const Heap::Scope own;
  auto made = std::make_unique<Registered<Opening>>(network_, memory);
  made->aperture = {1ULL << 32, static_cast<std::uint32_t>(made->number), network_.dice.one_in(4) ? 0U : 1U};
  opening = std::move(made);
  return true;
}

bool SimNic::run(const Errand& errand) noexcept {
  if (errand.size > network_.character.eager_limit || network_.dice.one_in(8)) return false;
  const Heap::Scope own;
  std::vector<std::byte> bytes(errand.size);
  if (errand.kind == Errand::Kind::write) gather(bytes.data(), errand.bytes);
  errands_.emplace_back(errand, std::move(bytes));
  return true;
}

Errand::End SimNic::perform(const Errand& errand, std::vector<std::byte>& bytes) {
  const auto region = network_.registered.find(errand.key);
  if (region == network_.registered.end()) return Errand::End::refused;
  const std::size_t offset = errand.address - (1ULL << 32);
  if (offset > region->second.size() || errand.size > region->second.size() - offset) std::abort();
  const MutableBytes target = region->second.subspan(offset, errand.size);
  errand.kind == Errand::Kind::write ? void(std::ranges::copy(bytes, target.begin()))
                                     : void(std::ranges::copy(target, bytes.begin()));
  if (errand.kind == Errand::Kind::add)
    store(target.data(), load<std::uint64_t>(target.data()) + errand.operand);
  return Errand::End::done;
}

/// None is answered, though the first few may be done.
void SimNic::lose_errands(Sink& sink, Peer peer) {
  if (network_.faultless) return;
  way_.lost_errands = true;
  for (bool arrives = true; !errands_.empty(); errands_.pop_front()) {
    auto& [errand, bytes] = errands_.front();
    arrives = arrives && network_.dice.one_in(2) && perform(errand, bytes) == Errand::End::done;
    sink.on_errand(peer, errand.id, Errand::End::lost, {});
  }
}

void SimNic::work(Sink& sink, Peer peer, bool all) {
  if (way_.ended != Errc::ok || network_.now() < way_.held_until) return;
  Dice& dice = network_.dice;
  if (!errands_.empty() && dice.one_in(10)) lose_errands(sink, peer);
  for (bool broken = false; !errands_.empty() && (all || broken || dice.one_in(2)); errands_.pop_front()) {
    auto& [errand, bytes] = errands_.front();
    const Errand::End end = broken ? Errand::End::skipped : perform(errand, bytes);
    broken = end != Errand::End::done;
    sink.on_errand(peer, errand.id, end, bytes);
  }
  while (!reads_.empty() && (all || dice.one_in(2))) {
    Read& read = reads_.begin()->second;
    const auto loan = network_.registered.find(read.loan);
    const bool failed = loan == network_.registered.end() || dice.one_in(20);
    if (!failed) {
      const std::size_t size = std::min(read.into.size() - read.done, 1 + dice.below(5000));
      std::ranges::copy(loan->second.subspan(read.done, size), read.into.subspan(read.done).begin());
      if ((read.done += size) < read.into.size()) continue;
    }
    sink.on_fetched(peer, reads_.extract(reads_.begin()).mapped().transfer, !failed);
  }
}

}  // namespace sennit::sim
