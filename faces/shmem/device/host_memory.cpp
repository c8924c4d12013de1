#include <cstring>

#include "device/memory.hpp"

namespace sennit::shmem {
namespace {

class HostMemory final : public DeviceMemory {
 public:
  explicit HostMemory(Job& job) : job_(job) {}

  Result<Segment> make_heap(std::size_t size, Handle& /*handle*/) override {
    const Result<Allocated> region = job_.endpoint.allocate(size, {.sparse = true, .key = device_key});
    if (!region) return region.status();
    return Segment{region->memory, device_key};
  }

  std::byte* map_heap(int pe, const Handle& /*handle*/) override {
    const Peer peer = job_.pe(pe).peer;
    std::array<std::byte, 1> ignored{};
    Batch first;
    const auto options = first.options<RemoteOptions>();
    if (!job_.post(first, pe, [&] { return job_.endpoint.get(peer, {device_key}, ignored, options); }) ||
        !job_.settle(first))
      return nullptr;
    const Result<Mapped> mapped = job_.endpoint.map(peer, device_key);
    return mapped ? mappings_.emplace_back(*mapped).memory.data() : nullptr;
  }

  Result<std::byte*> on_device(std::size_t size) override {
    return blocks_.emplace_back(size / sizeof(Line) + 1).front().bytes.data();
  }
  std::byte* show_bytes(Bytes bytes, Kind /*kind*/) override { return const_cast<std::byte*>(bytes.data()); }

  Status write(void* on_device, Bytes bytes) override {
    return std::memcpy(on_device, bytes.data(), bytes.size()), Status();
  }
  Status clear(void* on_device, std::size_t size) override {
    return std::memset(on_device, 0, size), Status();
  }

 private:
  struct alignas(64) Line {
    std::array<std::byte, 64> bytes;
  };

  Job& job_;
  std::vector<Mapped> mappings_;
  std::list<std::vector<Line>> blocks_;
};

}  // namespace

std::unique_ptr<DeviceMemory> open_host_memory(Job& job) { return std::make_unique<HostMemory>(job); }

}  // namespace sennit::shmem
