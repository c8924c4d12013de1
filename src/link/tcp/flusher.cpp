#include "link/tcp/flusher.hpp"

#include <bit>

#include "base/os/thread.hpp"
#include "link/tcp/outlet.hpp"

namespace sennit::detail::tcp {

Flusher::~Flusher() {
  if (!running()) return;
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_one();
  thread_.join();
}

void Flusher::prepare(std::size_t outlets) {
  {
    const std::lock_guard lock(mutex_);
    listed_.reserve(std::bit_ceil(outlets));
  }
  if (running()) return;
  if (Result<std::thread> thread = start_thread("sennit-tcp", [this] { run(); }))
    thread_ = std::move(*thread);
}

void Flusher::enlist(Outlet& outlet) {
  if (!std::exchange(outlet.listed, true)) listed_.push_back(&outlet);
  enlisted_ = true;
  if (std::exchange(dozing_, false)) wake_.notify_one();
}

void Flusher::run() {
  constexpr Duration shortest = 1ms;
  constexpr Duration longest = 64ms;
  // Waking the thread costs the sender a system call, so after work it keeps looking for a while.
  constexpr int lingering_rounds = 4;

  std::unique_lock lock(mutex_);
  Duration pause = shortest;
  for (int quiet_rounds = 0; !stopping_;) {
    wake_.wait_for(lock, pause);
    bool moved = false;
    bool unfinished = false;
    for (Outlet* outlet : listed_) {
      try {
        moved |= outlet->push(std::chrono::steady_clock::now());
      } catch (const std::bad_alloc&) {
        // It is still unsettled, so it will be tried again.
      }
      unfinished |= !outlet->settled();
    }
    if (moved) end_burst();
    quiet_rounds = std::exchange(enlisted_, false) || moved ? 0 : quiet_rounds + 1;
    dozing_ = quiet_rounds >= lingering_rounds;
    pause = dozing_ && unfinished ? std::min(2 * pause, longest) : shortest;
    if (dozing_ && !unfinished) wake_.wait(lock, [&] { return !dozing_ || stopping_; });
  }
}

}  // namespace sennit::detail::tcp
