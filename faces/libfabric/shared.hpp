#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <random>
#include <vector>

namespace sennit::provider {

class Endpoint;
class MemoryRegion;

/// What the objects of one domain share. It lasts as long as any of them.
struct Shared {
  std::uint32_t api_version = 0;
  bool threaded = false;  ///< Calls take the mutex.
  bool automatic_progress = false;
  bool gpu_buffers = false;
  bool provider_keys = false;
  bool virtual_addresses = false;

  std::mutex mutex;
  std::vector<Endpoint*> endpoints;                // Those that peers may read and write.
  std::map<std::uint64_t, MemoryRegion*> regions;  // Likewise, by key.
  std::random_device random;                       // For keys, which a peer must not be able to guess.
};

/// Holds a mutex, if there is one.
class [[nodiscard]] Hold {
 public:
  explicit Hold(std::mutex* mutex) : mutex_(mutex) {
    if (mutex_ != nullptr) [[unlikely]]
      mutex_->lock();
  }
  Hold(const Hold&) = delete;
  Hold& operator=(const Hold&) = delete;
  ~Hold() {
    if (mutex_ != nullptr) [[unlikely]]
      mutex_->unlock();
  }

 private:
  std::mutex* mutex_;
};

}  // namespace sennit::provider
