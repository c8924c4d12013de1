#include "job.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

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
    const Outcome outcome =
        judge(done.status, done.peer != any_peer ? pe_of_peer[static_cast<std::size_t>(done.peer)] : -1);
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
  for (Stall stall = new_wait(); !batch.has_ended();) {
    if (endpoint.wait(batch.ended, batch.posted, 20ms)) continue;
    progress();
    stall.check([&] { return "for its puts, gets or atomics to be done by " + name_awaited(untagged); });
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

std::string Job::name_awaited(Tag tag) const {
  constexpr std::size_t most_named = 8;
  std::set<int> awaited;
  const Result<Snapshot> now = endpoint.snapshot();
  for (const Backlog& backlog : now ? std::vector{now->receives, now->sends} : std::vector<Backlog>()) {
    for (const Pending& each : backlog.listed) {
      const bool is_one_sided = each.operation >= Operation::put && each.operation <= Operation::fetch_atomic;
      if (tag.tagged() ? each.operation == Operation::collective && each.tag.value() == tag.value()
                       : is_one_sided)
        awaited.insert(pe_of_peer[static_cast<std::size_t>(each.peer)]);
    }
  }
  if (awaited.empty()) return "another PE";
  const std::size_t named = std::min(awaited.size(), most_named);
  return fmt::format("PE{} {}{}", awaited.size() > 1 ? "s" : "",
                     fmt::join(awaited.begin(), std::next(awaited.begin(), static_cast<int>(named)), ", "),
                     named < awaited.size() ? " and others" : "");
}

void Job::abandon(Batch& batch) {
  while (endpoint.cancel(&batch, {.even_if_matched = true})) {
  }
  (void)settle(batch);
}

void fail_for_lack_of_a_job() {
  if (inherited == nullptr)
    fail(invalid("it was called before shmem_init or after shmem_finalize"), "an OpenSHMEM routine");
  log(LogLevel::error,
      fmt::format(
          "a child that PE {} has forked is no PE, and cannot call OpenSHMEM routines. The child ends here",
          inherited->me));
  std::_Exit(EXIT_FAILURE);
}

}  // namespace sennit::shmem
