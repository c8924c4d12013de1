#pragma once

#include <shmemx_ring.hpp>

#include <deque>
#include <map>
#include <thread>

#include "device/nic.hpp"

namespace sennit::shmem {

/// The thread that does a device's commands with the endpoint's ordinary calls, and tells the device of
/// failures. It never waits for one PE, launches a kernel or synchronizes the device.
class Proxy {
 public:
  /// `failed` has a word for each PE, which the device watches. `nic` may be null.
  Proxy(Job& job, device::ring::Shared& shared, std::uint32_t* failed, MutableBytes heap, Nic* nic);
  Proxy(const Proxy&) = delete;
  Proxy& operator=(const Proxy&) = delete;
  /// Finishes the commands that were posted before the device was stopped.
  ~Proxy();

  void stop_device() { stop_wanted_ = true; }
  void publish_failures();
  /// Waits for the commands that have been posted. Returns a failure that is no PE's, once.
  Outcome drain();

 private:
  struct Task {
    std::uint64_t serial = 0;
    device::ring::Command command{};
    Batch batch;
    Outcome admitted;  ///< A failure if the endpoint never had it, or has been made to give it up.
  };
  /// One PE's tasks, in order. Those at the front have been given to the endpoint.
  struct Line {
    std::deque<Task> tasks;
    std::size_t started = 0;
  };

  void run();
  void carry_out_stop();
  /// For the proxy's thread, which alone writes that word.
  [[nodiscard]] bool is_stopped() const { return shared_.stopped != 0; }
  bool take_commands();
  [[nodiscard]] bool is_sound(const device::ring::Command& command) const;
  bool advance(Line& line);
  Errc start(Task& task);
  bool answer_quiets();
  void answer(device::ring::Command& command, int status);

  Job& job_;
  device::ring::Shared& shared_;
  std::uint32_t* failed_;
  MutableBytes heap_;
  Nic* nic_;
  std::uint64_t next_serial_ = 0;
  std::size_t backlog_ = 0;
  std::map<int, Line> lines_;  // None is empty.
  std::deque<std::pair<std::uint64_t, device::ring::Command>> quiets_;
  std::mutex publishing_;
  std::size_t published_ = 0;            // Of the failures, with that lock.
  std::atomic<std::uint64_t> ended_{0};  // All commands before this serial number have.
  std::atomic<int> lost_{SHMEMX_OK};
  std::atomic<bool> spent_{false};  // It is stopped and idle. A gap in the ring may then stay for good.
  std::atomic<bool> stop_wanted_{false};
  std::atomic<bool> ending_{false};
  std::thread thread_;
};

}  // namespace sennit::shmem
