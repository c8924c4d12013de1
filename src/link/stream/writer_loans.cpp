// Giving back the memory that the engine has lent to a TCP path.

#include <sys/uio.h>

#include "link/stream/stream_set.hpp"

namespace sennit::detail::stream {
namespace {

/// A program that knows by other means that its peer has the bytes may have unmapped them, as when a region
/// goes just before its endpoint. The kernel fails on that where memcpy would crash.
bool copy_if_mapped(std::byte* to, Bytes from) {
  const iovec local{to, from.size()};
  const iovec remote{const_cast<std::byte*>(from.data()), from.size()};
  const ssize_t size = process_vm_readv(getpid(), &local, 1, &remote, 1, 0);
  if (size >= 0 || errno == EFAULT) return size == std::ssize(from);
  copy_bytes(to, from.data(), from.size());  // A sandbox denies the call.
  return true;
}

}  // namespace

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
  shut_ ? keeper()->abandon(loan) : keeper()->release(loan, SIZE_MAX, copy_if_mapped);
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
  keeper()->release(loan_, SIZE_MAX, copy_if_mapped);
  return now;
}

}  // namespace sennit::detail::stream
