#include "device/nic.hpp"

#include <fmt/format.h>

#include "collective/reductions.hpp"

namespace sennit::shmem {
namespace {

namespace nic = device::nic;

std::span<nic::Entry> entries_in(MutableBytes ring) {
  return {reinterpret_cast<nic::Entry*>(ring.data()), ring.size() / sizeof(nic::Entry)};
}

/// The last of the requests that the doorbell record covers.
std::uint16_t last_posted(std::uint32_t record) {
  return static_cast<std::uint16_t>(nic::swapped(record) - 1);
}

nic::Trailer trailer_of(nic::Entry& completion) { return {nic::load(completion.words[15])}; }

/// That of the request which failed, and not of those that were flushed behind it.
std::uint32_t first_syndrome(std::span<nic::Entry> completions) {
  constexpr std::uint32_t flushed = 5;
  for (nic::Entry& each : completions) {
    const nic::Trailer trailer = trailer_of(each);
    if (!trailer.is_blank() && !trailer.is_success() && nic::syndrome_of(each) != flushed)
      return nic::syndrome_of(each);
  }
  return flushed;
}

}  // namespace

Outcome Nic::open(shmemx_device& state, std::span<device::ring::Target> targets,
                  device::ring::Shared& shared) {
  std::vector<Card> own(targets.size());
  std::vector<Card> theirs(targets.size());
  if (const Outcome ready = agree(prepare(state, shared, own)); !ready) return ready;
  if (const Outcome told = all_to_all(job_.world, {theirs.data(), own.data(), 1, 1, 1, sizeof(Card)}); !told)
    return told;
  return agree(connect(targets, theirs));
}

Outcome Nic::agree(const Status& own) {
  if (!own) log(LogLevel::error, fmt::format("SENNIT_IBGDA is on, but on PE {} {}", job_.me, own.message()));
  int all = own ? 1 : 0;
  if (const Outcome told = reduce(job_.world, &all, &all, 1, ReduceOp::bit_and); !told) return told;
  return all != 0 ? Outcome()
                  : Outcome{SHMEMX_NO_RESOURCES, -1, "a PE cannot use IBGDA; its own message says why"};
}

Status Nic::prepare(shmemx_device& state, device::ring::Shared& shared, std::span<Card> cards) {
  Result<KernelQueues> opened = KernelQueues::open(cards.size());
  if (!opened) return opened.status();
  queues_ = std::move(*opened);
  const auto heap = queues_->add_region(std::as_writable_bytes(std::span(state.heap, state.heap_size)), true);
  if (!heap) return heap.status();
  const auto pinned = queues_->add_region(std::as_writable_bytes(std::span(&shared, 1)), false);
  if (!pinned) return pinned.status();
  state.heap_for_nic = {reinterpret_cast<std::uintptr_t>(state.heap), heap->local};
  state.shared_for_nic = {reinterpret_cast<std::uintptr_t>(&shared), pinned->local};
  for (std::size_t pe = 0; pe < cards.size(); ++pe)
    cards[pe] = {queues_->name(pe), {state.heap_for_nic.address, heap->remote}};
  return {};
}

Status Nic::connect(std::span<device::ring::Target> targets, std::span<const Card> cards) {
  const Result<std::byte*> on_device = memory_.on_device(cards.size() * sizeof(nic::Queue));
  if (!on_device) return on_device.status();
  std::vector<nic::Queue> queues(cards.size());
  for (std::size_t pe = 0; pe < cards.size(); ++pe) {
    if (Status connected = queues_->connect(pe, cards[pe].name); !connected) return connected;
    const KernelQueues::Queue& made = queues_->queue(pe);
    nic::Queue& it = queues[pe];
    it.requests = memory_.show(entries_in(made.requests));
    it.completions = memory_.show(entries_in(made.completions));
    it.posted = memory_.show(std::span(made.posted, 1));
    it.consumed = memory_.show(std::span(made.consumed, 1));
    it.doorbell = memory_.show(std::span(made.doorbell, 1), DeviceMemory::Kind::registers);
    it.request_count = static_cast<std::uint32_t>(entries_in(made.requests).size());
    it.completion_count = static_cast<std::uint32_t>(entries_in(made.completions).size());
    it.number = made.number;
    if (it.requests == nullptr || it.completions == nullptr || it.posted == nullptr || it.consumed == nullptr)
      return {Errc::no_resources, "CUDA cannot map the NIC's queues"};
    if (nic::depth_of(it) < nic::least_depth) return {Errc::no_resources, "the NIC's queues are too short"};
    watched_.push_back({made, it.doorbell == nullptr});
    targets[pe].queue = reinterpret_cast<nic::Queue*>(*on_device) + pe;
    targets[pe].heap_for_nic = cards[pe].heap;
  }
  if (watched_[0].host_rings)
    log(LogLevel::info, "the GPU cannot map the NIC's doorbell, so the proxy will ring it");
  return memory_.write(*on_device, std::as_bytes(std::span(queues)));
}

bool Nic::ring() {
  bool rang = false;
  for (Watched& each : watched_) {
    const std::uint32_t record = each.host_rings ? nic::load(*each.queue.posted) : each.rung;
    if (std::exchange(each.rung, record) == record) continue;
    const std::span requests = entries_in(each.queue.requests);
    // The NIC's page is write-combining, and that needs more than a release.
    std::atomic_thread_fence(std::memory_order_seq_cst);
    nic::store(*each.queue.doorbell, nic::doorbell_for(requests[last_posted(record) % requests.size()]));
    std::atomic_thread_fence(std::memory_order_seq_cst);
    rang = true;
  }
  return rang;
}

/// It only looks at the completions, which are the kernels' to consume.
Outcome Nic::drain() {
  const std::lock_guard lock(draining_);
  Outcome outcome;
  for (int pe = 0; pe < job_.size; ++pe) {
    Watched& it = watched_[static_cast<std::size_t>(pe)];
    const std::span completions = entries_in(it.queue.completions);
    const std::uint32_t record = nic::load(*it.queue.posted);
    const std::uint16_t last = last_posted(record);
    const auto has_come = [&](nic::Trailer trailer) {
      return trailer.is_blank()
                 ? record == 0
                 : !trailer.is_success() || static_cast<std::int16_t>(trailer.request() - last) >= 0;
    };
    nic::Entry& completion = completions[last % completions.size()];
    for (Stall stall = job_.new_wait(); !has_come(trailer_of(completion)); std::this_thread::yield())
      stall.check([&] { return fmt::format("for the NIC to end its kernels' calls to PE {}", pe); });
    const nic::Trailer trailer = trailer_of(completion);
    if (trailer.is_blank() || trailer.is_success() || std::exchange(it.failed, true)) continue;
    const std::uint32_t syndrome = first_syndrome(completions);
    log(LogLevel::warn,
        fmt::format("the NIC has failed a kernel's call to PE {}, with syndrome {:#x}", pe, syndrome));
    outcome = {nic::status_of(syndrome), pe, "the NIC has failed a kernel's call"};
  }
  return outcome;
}

}  // namespace sennit::shmem
