#include "failures.hpp"

#include <fmt/format.h>

#include "job.hpp"

namespace sennit::shmem {

std::vector<int> Failures::neighbours() const {
  std::vector<int> pes;
  for (int distance = 1; distance < job_.size; distance *= 2) {
    for (const int pe : {(job_.me + distance) % job_.size, (job_.me - distance + job_.size) % job_.size}) {
      if (std::ranges::count(pes, pe) == 0) pes.push_back(pe);
    }
  }
  return pes;
}

Status Failures::start() {
  fates_.resize(job_.pes.size());
  Status status = job_.endpoint.set_handler(failure_handler, [this](const ActiveMessage& notice) {
    const std::uint64_t pe = notice.data.value_or(0) >> 8;
    const auto how = static_cast<Errc>(notice.data.value_or(0));
    if (pe < fates_.size() && is_departure(how)) (void)note(static_cast<int>(pe), how);
  });
  for (const int pe : neighbours()) {
    if (status) status = job_.endpoint.watch(job_.pe(pe).peer);
  }
  // Otherwise a death would go unreported while the PEs that watch for it make no calls.
  return status ? lookout_.start("sennit-lookout", 1s, [this] { job_.progress(); }) : status;
}

Outcome Failures::note(int pe, Errc how) {
  const Outcome failure = outcome_of(how, pe);
  {
    const std::lock_guard lock(mutex_);
    Errc& fate = fates_[static_cast<std::size_t>(pe)];
    if (pe == job_.me) return failure;
    if (fate != Errc::ok) return outcome_of(fate, pe);
    fate = how;
    if (leaving_ && how == Errc::peer_closed) return failure;
    failed_.push_back(pe);
    ++count_;
  }
  if (job_.ending.is_announced()) return failure;
  log(LogLevel::warn, fmt::format("PE {} has learnt that PE {} {}", job_.me, pe, failure.why));
  const std::uint64_t news = static_cast<std::uint64_t>(pe) << 8 | static_cast<std::uint8_t>(how);
  // One that cannot be told has failed too, or hears it from another.
  for (const int other : neighbours())
    (void)job_.endpoint.call(job_.pe(other).peer, failure_handler, Bytes(), {},
                             {.data = news, .quiet = true});
  return failure;
}

Outcome Failures::of(int pe) const {
  const std::lock_guard lock(mutex_);
  return fate_of(pe);
}

Outcome Failures::within(const Team& team) const {
  if (!any()) return {};
  const std::lock_guard lock(mutex_);
  for (const int pe : failed_) {
    if (team.member_of(pe) >= 0) return fate_of(pe);
  }
  return {};
}

Outcome Failures::since(std::size_t seen) const {
  if (count() <= seen) return {};
  const std::lock_guard lock(mutex_);
  return fate_of(failed_.back());
}

std::vector<int> Failures::known() const {
  const std::lock_guard lock(mutex_);
  return failed_;
}

void Failures::acknowledge(std::size_t count) {
  std::unique_lock lock(mutex_);
  acknowledged_ = std::max(acknowledged_.load(), count);
  lock.unlock();
  if (job_.device != nullptr) job_.device->on_acknowledged();
}

}  // namespace sennit::shmem

int shmemx_failed_pes(int* pes, int capacity) {
  sennit::shmem::Job& job = sennit::shmem::job();
  job.progress();
  const std::vector<int> failed = job.failures.known();
  job.failures.acknowledge(failed.size());
  const auto count = static_cast<int>(failed.size());
  std::copy_n(failed.begin(), std::clamp(capacity, 0, count), pes);
  return count;
}
