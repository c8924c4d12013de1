// Giving back the memory that the engine has lent to a TCP path.

#include "link/stream/stream_set.hpp"

namespace sennit::detail::stream {

resume::ResumableStream* Writer::keeper() const {
  return stream_.tcp_path() != nullptr ? &stream_.tcp_path()->stream() : nullptr;
}

bool Writer::has_released(std::uint64_t loan) noexcept {
  const std::lock_guard lock(set_.service);
  if (keeper()->has_released(loan)) return true;
  if (std::exchange(awaited_loan_, loan) != loan) awaited_since_ = never;
  set_.await_release(stream_);
  return false;
}

void Writer::release(std::uint64_t loan) noexcept {
  const std::lock_guard lock(set_.service);
  shut_ ? keeper()->abandon(loan) : keeper()->release(loan);
}

void Writer::abandon(std::uint64_t loan) noexcept {
  const std::lock_guard lock(set_.service);
  if (keeper() != nullptr) keeper()->abandon(loan);
}

bool Writer::hasten_release() {
  constexpr std::size_t most_at_once = 128 << 10;  // An ack may come meanwhile.
  if (shut_) keeper()->abandon(loan_);
  if (std::exchange(loan_seen_, loan_) == loan_ && can_hasten_release())
    keeper()->release(awaited_loan_, most_at_once);
  return keeper()->has_released(awaited_loan_);
}

Time Writer::force_release(Time now) {
  constexpr Duration patience = 50ms;
  awaited_since_ = std::min(awaited_since_, now);
  if (now < awaited_since_ + patience) return awaited_since_ + patience;
  keeper()->release(loan_);
  return now;
}

}  // namespace sennit::detail::stream
