#include "runtime/gpu/pipeline.hpp"

#include "base/bytes.hpp"

namespace sennit::detail::cuda {

Pipeline::Pipeline(Driver& driver, std::vector<MutableBytes> pieces, std::vector<bool> on_host)
    : driver_(driver),
      pieces_(std::move(pieces)),
      on_host_(std::move(on_host)),
      on_gpu_(
          pieces_[static_cast<std::size_t>(std::ranges::find(on_host_, false) - on_host_.begin())].data()) {}

bool Pipeline::has_chunks() {
  if (!std::exchange(chose_, true)) {
    const Driver::Scope scope(driver_, on_gpu_);
    for (std::byte*& chunk : chunks_) chunk = driver_.take_chunk();
    if (chunks_[1] == nullptr) driver_.give_chunk(std::exchange(chunks_[0], nullptr));
    if (chunks_[0] == nullptr) driver_.give_chunk(std::exchange(chunks_[1], nullptr));
  }
  return chunks_[0] != nullptr;
}

/// Between the next bytes and `host`. Returns as much of that as there were bytes for.
MutableBytes Pipeline::start_copies(Driver::Scope& scope, MutableBytes host, Way way) {
  std::size_t size = 0;
  for (; size < host.size() && next_ < pieces_.size(); next_ += pieces_[next_].empty() ? 1 : 0) {
    const MutableBytes there = pieces_[next_].first(std::min(pieces_[next_].size(), host.size() - size));
    const MutableBytes here = host.subspan(size, there.size());
    const auto [to, from] = way == Way::to_gpu ? std::pair(there, here) : std::pair(here, there);
    !on_host_.empty() && on_host_[next_] ? copy_bytes(to.data(), from.data(), from.size())
                                         : scope.start_copy(to.data(), from);
    pieces_[next_] = pieces_[next_].subspan(there.size());
    size += there.size();
  }
  return host.first(size);
}

void Pipeline::copy_now(MutableBytes host, Way way) {
  Driver::Scope scope(driver_, on_gpu_);
  failed_ = failed_ || !scope.copy_now(host, way, [&](MutableBytes part) { start_copies(scope, part, way); });
}

[[gnu::noinline]] void Pipeline::read(MutableBytes into) noexcept {
  if (!has_chunks()) return copy_now(into, Way::from_gpu);
  while (!into.empty() && !failed_) {
    if (ready_.empty()) {
      Driver::Scope scope(driver_, on_gpu_);
      if (coming_.empty()) coming_ = start_copies(scope, {chunks_[1], Driver::chunk_size}, Way::from_gpu);
      failed_ = !scope.wait() || coming_.empty();
      std::swap(chunks_[0], chunks_[1]);
      ready_ = std::exchange(coming_, start_copies(scope, {chunks_[1], Driver::chunk_size}, Way::from_gpu));
      if (scope.error != 0 && !failed_) failed_ = !scope.wait();
    }
    const std::size_t size = std::min(into.size(), ready_.size());
    copy_bytes(into.data(), ready_.data(), size);
    into = into.subspan(size);
    ready_ = ready_.subspan(size);
  }
  if (ready_.empty() && coming_.empty()) stop();
}

[[gnu::noinline]] void Pipeline::write(Bytes from) noexcept {
  if (!has_chunks()) return copy_now({const_cast<std::byte*>(from.data()), from.size()}, Way::to_gpu);
  written_ = true;
  while (!from.empty() && !failed_) {
    const std::size_t size = std::min(from.size(), Driver::chunk_size - ready_.size());
    copy_bytes(chunks_[0] + ready_.size(), from.data(), size);
    ready_ = {chunks_[0], ready_.size() + size};
    from = from.subspan(size);
    if (ready_.size() == Driver::chunk_size) flush();
  }
}

void Pipeline::flush() {
  Driver::Scope scope(driver_, on_gpu_);
  if ((failed_ = !scope.wait())) return;
  start_copies(scope, std::exchange(ready_, {}), Way::to_gpu);
  if (scope.error != 0) failed_ = !scope.wait();
  std::swap(chunks_[0], chunks_[1]);
}

[[gnu::noinline]] void Pipeline::finish() noexcept {
  if (written_ && !ready_.empty() && !failed_) flush();
  stop();
}

[[gnu::noinline]] void Pipeline::stop() noexcept {
  ready_ = {};
  if (chunks_[0] == nullptr) return;
  failed_ |= !Driver::Scope(driver_, on_gpu_).wait();
  for (std::byte*& chunk : chunks_) driver_.give_chunk(std::exchange(chunk, nullptr));
}

}  // namespace sennit::detail::cuda
