#pragma once

#include <array>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

#include "link/stream/framing.hpp"

namespace sennit::detail::tcp {

class Outlet;

/// The outlets that have unfinished work, and a thread that finishes it if the user makes no further call.
///
/// The thread starts with the first connection, blocks all signals, sleeps when there is no work, and only
/// dials and writes: it never touches the engine or the user's memory. One mutex guards all outlets.
class Flusher {
 public:
  Flusher() = default;
  Flusher(const Flusher&) = delete;
  Flusher& operator=(const Flusher&) = delete;
  ~Flusher();

  /// Before each new outlet, without the lock. If there is no thread to be had, outlets stage less.
  void prepare(std::size_t outlets);
  [[nodiscard]] bool running() const { return thread_.joinable(); }
  std::mutex& mutex() const { return mutex_; }

  // For the endpoint's thread, with or without the lock.
  [[nodiscard]] bool idle() const { return listed_.empty(); }
  /// A burst ends when the user polls, or pauses for long enough that the thread has to step in.
  void end_burst() { bursts_.store(bursts() + 1, std::memory_order_relaxed); }
  [[nodiscard]] std::uint64_t bursts() const { return bursts_.load(std::memory_order_relaxed); }
  /// Where a frame is composed between reserve() and commit().
  std::byte* scratch() { return scratch_.data(); }

  // For the endpoint's thread, with the lock.
  void enlist(Outlet& outlet);
  /// Visits the listed outlets, and drops from the list those for which `visit` returns true.
  template <typename Visitor>
  void visit(Visitor visit) {
    std::erase_if(listed_, [&](auto* outlet) { return !(outlet->listed = !visit(*outlet)); });
  }

 private:
  void run();

  mutable std::mutex mutex_;
  std::condition_variable wake_;
  std::vector<Outlet*> listed_;  // Only the endpoint's thread changes it.
  std::atomic<std::uint64_t> bursts_{1};
  bool enlisted_ = false;  // Since the thread last looked.
  bool dozing_ = false;    // The thread will not look within a millisecond unless it is woken.
  bool stopping_ = false;
  std::array<std::byte, sizeof(Prefix) + max_reserved_frame + record_alignment> scratch_{};
  std::thread thread_;
};

}  // namespace sennit::detail::tcp
