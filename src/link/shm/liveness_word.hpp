#pragma once

#include <linux/futex.h>

#include <atomic>
#include <latch>
#include <thread>

#include "base/os/shared_memory.hpp"

namespace sennit::detail::shm {

/// A shared word that the kernel changes when this process ends, however it ends, so that a peer can check
/// for a death with one load.
///
/// It is a robust futex, see set_robust_list(2). Those belong to threads, so a sleeping thread holds it.
class LivenessWord {
 public:
  /// `not_found` where there are no robust futexes, as under qemu-user.
  static Result<std::unique_ptr<LivenessWord>> start();
  LivenessWord(Fd file, Mapping memory) : file_(std::move(file)), memory_(std::move(memory)) {}
  ~LivenessWord();

  /// One page, which starts with the word.
  [[nodiscard]] const Fd& file() const { return file_; }
  static bool is_alive(std::uint32_t word) { return (word & FUTEX_TID_MASK) != 0; }

 private:
  void hold();

  Fd file_;
  Mapping memory_;
  robust_list_head head_{};
  robust_list entry_{};
  std::atomic<bool> robust_ = false;  // ThreadSanitizer cannot see that GCC 16's latch orders it.
  std::latch held_{1};
  std::latch released_{1};
  std::thread thread_;
};

}  // namespace sennit::detail::shm
