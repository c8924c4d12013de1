#include "job.hpp"

namespace sennit::shmem {

const Segment* Job::segment_of(const void* address, std::size_t length) const {
  if (heap.holds(address, length)) return &heap;
  for (const Segment& segment : data) {
    if (segment.holds(address, length)) return &segment;
  }
  return device_heap.holds(address, length) ? &device_heap : nullptr;
}

Outcome Job::note_shut(int number) {
  const Mapped::Latch region = pe(number).mapping.region;
  return failures.note(number, region.word->load() != region.open ? Errc::peer_closed : Errc::peer_died);
}

/// Returns whether there were any completions.
bool Job::collect() {
  const std::lock_guard lock(collecting_);
  const std::span<Completion> completions = endpoint.poll(scratch_);
  for (const Completion& done : completions) {
    const Outcome outcome = judge(done.status, pe_of_peer[static_cast<std::size_t>(done.peer)]);
    auto* batch = static_cast<Batch*>(done.context);
    if (batch == nullptr) continue;
    ++batch->failures_seen;
    if (batch->outcome) batch->outcome = outcome;
  }
  return !completions.empty();
}

void Job::progress() {
  while (collect()) {
  }
}

Outcome Job::settle(Batch& batch) {
  // Between the waits, the news of other PEs' failures is passed on.
  while (!batch.has_ended()) {
    if (!endpoint.wait(batch.ended, batch.posted, 20ms)) progress();
  }
  const std::uint64_t failed = batch.ended.failed;
  while (batch.failures_reported < failed) {
    progress();
    const std::lock_guard lock(collecting_);
    if (batch.failures_seen < failed) continue;
    batch.failures_reported = batch.failures_seen;
    return std::exchange(batch.outcome, {});
  }
  return {};
}

void Job::abandon(Batch& batch) {
  while (endpoint.cancel(&batch, {.even_if_matched = true})) {
  }
  (void)settle(batch);
}

}  // namespace sennit::shmem
