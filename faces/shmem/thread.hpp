#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

#include "sennit/operation.hpp"

namespace sennit::shmem {

/// Starts a thread that takes none of the program's signals.
Result<std::thread> start_thread(const char* name, std::function<void()> body);

/// Runs a function on a thread of its own each time that a period has passed, until it is stopped.
class Timer {
 public:
  Timer() = default;
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;
  ~Timer() { stop(); }

  Status start(const char* name, Duration period, std::function<void()> tick);
  /// The function is not running when this returns.
  void stop();

 private:
  std::mutex mutex_;
  std::condition_variable stopping_;
  bool stopped_ = false;
  std::thread thread_;
};

}  // namespace sennit::shmem
