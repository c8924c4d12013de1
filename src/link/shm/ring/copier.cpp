#include "link/shm/ring/copier.hpp"

#include <atomic>

namespace sennit::detail::shm {

void Copier::fill_bulk(std::byte* to, Bytes bytes) {
  constexpr std::size_t settled_period = 8 << 20;  // In bytes.
  const auto rank = static_cast<std::size_t>(std::bit_width(bytes.size() / least_bulk) - 1);
  Trial& trial = trials_[rank];
  // Two fills in a row are timed, one of each kind. Not the very first, which find the memory in no cache.
  const std::size_t period = trial.votes == 2 || trial.votes == -1 ? settled_period / least_bulk >> rank : 64;
  const std::size_t phase = trial.filled++ % period;
  if (phase < period - 2) return trial.votes > 0 ? copy_streaming(to, bytes) : copy_bulk(to, bytes);

  const bool streaming = phase == period - 1;
  const SystemClock clock;
  const Time start = clock.now();
  streaming ? copy_streaming(to, bytes) : copy_bulk(to, bytes);
  std::atomic_thread_fence(std::memory_order_seq_cst);  // So that the last stores are timed too.
  const float cost = static_cast<float>((clock.now() - start).count()) / static_cast<float>(bytes.size());
  if (!streaming) {
    trial.ordinary_cost = cost;
    return;
  }
  // Streaming also slows the reader, which then has to go to memory, so it must win clearly.
  const int vote = 2 * trial.ordinary_cost > 3 * cost ? 1 : -1;
  trial.votes = static_cast<std::int16_t>(std::clamp(trial.votes + vote, -1, 2));
  far_ = trial.votes > 0;
}

}  // namespace sennit::detail::shm
