#pragma once

#include <shmemx_ring.hpp>

#include "device/memory.hpp"
#include "sennit/kernel_queues.hpp"

namespace sennit::shmem {

/// The host's part in IBGDA: a queue to every PE, this one included, which kernels drive.
class Nic {
 public:
  Nic(Job& job, DeviceMemory& memory) : job_(job), memory_(memory) {}

  /// Collective. Completes the device's state and its targets. `shared` is the host's address for that.
  Outcome open(shmemx_device& state, std::span<device::ring::Target> targets, device::ring::Shared& shared);
  /// For the proxy's thread. Rings the doorbells that the device cannot reach, and returns whether there were
  /// any.
  bool ring();
  /// Waits for the requests that have been posted. Returns a failure the first time that it is seen.
  Outcome drain();

 private:
  struct Card {
    KernelQueues::Name name;
    device::nic::Place heap;
  };
  struct Watched {
    KernelQueues::Queue queue;
    bool host_rings = false;
    std::uint32_t rung = 0;
    bool failed = false;  ///< With the lock.
  };

  Status prepare(shmemx_device& state, device::ring::Shared& shared, std::span<Card> cards);
  Status connect(std::span<device::ring::Target> targets, std::span<const Card> cards);
  Outcome agree(const Status& own);

  Job& job_;
  DeviceMemory& memory_;
  std::optional<KernelQueues> queues_;
  std::vector<Watched> watched_;
  std::mutex draining_;
};

}  // namespace sennit::shmem
