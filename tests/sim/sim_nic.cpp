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

struct SimNic::Reading final : RdmaRead {
  Reading(SimNic& its, const Read& read) : nic(its), number(++nic.network_.registrations) {
    nic.reads_[number] = read;
  }
  Reading(const Reading&) = delete;
  Reading& operator=(const Reading&) = delete;
  ~Reading() override { nic.reads_.erase(number); }

  SimNic& nic;
  std::uint64_t number;
};

std::unique_ptr<PinnedBuffer> SimNic::pin(Bytes bytes) noexcept {
  if (!network_.character.has_nic || network_.dice.one_in(4)) return nullptr;
  const Heap::Scope own;
  auto pinned = std::make_unique<Registered<PinnedBuffer>>(
      network_, MutableBytes(const_cast<std::byte*>(bytes.data()), bytes.size()));
  pinned->buffer = {.address = 1, .guard = pinned->number, .key = pinned->number};
  return pinned;
}

std::unique_ptr<RdmaRead> SimNic::start_read(const RemoteBuffer& from, const detail::ReadTarget& into,
                                             std::uint64_t transfer) noexcept {
  if (from.key == 0 || network_.dice.one_in(4)) return nullptr;
  const Heap::Scope own;
  std::vector<Range> ranges =
      into.ranges != nullptr ? *into.ranges : std::vector<Range>{{0, 0, into.bytes.size()}};
  for (Range& range : ranges)
    range = {range.local - into.local_start, range.remote - into.remote_start, range.size};
  return std::make_unique<Reading>(*this, Read{from.key, into.bytes.data(), std::move(ranges), transfer});
}

bool SimNic::register_region(MutableBytes memory, std::unique_ptr<MemoryRegion>& memory_region) {
  if (!network_.character.has_nic || network_.dice.one_in(4)) return false;
  if (memory_region != nullptr) return true;
  const Heap::Scope own;
  auto made = std::make_unique<Registered<MemoryRegion>>(network_, memory);
  made->remote_key = {1ULL << 32, static_cast<std::uint32_t>(made->number),
                      static_cast<std::uint16_t>(network_.dice.one_in(4) ? 0 : 1)};
  memory_region = std::move(made);
  return true;
}

bool SimNic::post_rdma(const RdmaOp& op) noexcept {
  if (op.size > network_.character.eager_limit || network_.dice.one_in(8)) return false;
  const Heap::Scope own;
  std::vector<std::byte> bytes(op.size);
  if (op.kind == RdmaOp::Kind::write) gather(bytes.data(), op.bytes);
  ops_.emplace_back(op, std::move(bytes));
  return true;
}

RdmaOp::End SimNic::perform(const RdmaOp& op, std::vector<std::byte>& bytes) {
  const auto region = network_.registered.find(op.key);
  if (region == network_.registered.end()) return RdmaOp::End::refused;
  const std::size_t offset = op.address - (1ULL << 32);
  if (offset > region->second.size() || op.size > region->second.size() - offset) std::abort();
  const MutableBytes target = region->second.subspan(offset, op.size);
  op.kind == RdmaOp::Kind::write ? void(std::ranges::copy(bytes, target.begin()))
                                 : void(std::ranges::copy(target, bytes.begin()));
  if (op.kind == RdmaOp::Kind::add) store(target.data(), load<std::uint64_t>(target.data()) + op.operand);
  return RdmaOp::End::done;
}

/// None is answered, though the first few may be done.
void SimNic::lose_rdma_ops(Sink& sink, Peer peer) {
  if (network_.faultless) return;
  way_.lost_rdma_ops = true;
  for (bool arrives = true; !ops_.empty(); ops_.pop_front()) {
    auto& [op, bytes] = ops_.front();
    arrives = arrives && network_.dice.one_in(2) && perform(op, bytes) == RdmaOp::End::done;
    sink.on_rdma_op(peer, op.id, RdmaOp::End::lost, {});
  }
}

void SimNic::work(Sink& sink, Peer peer, bool all) {
  if (way_.ended != Errc::ok || network_.now() < way_.held_until) return;
  Dice& dice = network_.dice;
  if (!ops_.empty() && dice.one_in(10)) lose_rdma_ops(sink, peer);
  for (bool broken = false; !ops_.empty() && (all || broken || dice.one_in(2)); ops_.pop_front()) {
    auto& [op, bytes] = ops_.front();
    const RdmaOp::End end = broken ? RdmaOp::End::skipped : perform(op, bytes);
    broken = end != RdmaOp::End::done;
    sink.on_rdma_op(peer, op.id, end, bytes);
  }
  while (!reads_.empty() && (all || dice.one_in(2))) {
    Read& read = reads_.begin()->second;
    const auto pinned = network_.registered.find(read.pinned);
    const bool failed = pinned == network_.registered.end() || dice.one_in(20);
    if (!failed) {
      Range& range = read.left.back();
      const std::size_t size = std::min(range.size, 1 + dice.below(5000));
      std::ranges::copy(pinned->second.subspan(range.remote, size), read.into + range.local);
      range = {range.local + size, range.remote + size, range.size - size};
      if (range.size == 0) read.left.pop_back();
      if (!read.left.empty()) continue;
    }
    sink.on_rdma_read(peer, reads_.extract(reads_.begin()).mapped().transfer, !failed);
  }
}

}  // namespace sennit::sim
