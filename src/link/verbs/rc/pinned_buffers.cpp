#include "link/verbs/rc/pinned_buffers.hpp"

#include <unistd.h>

#include <cstdlib>

namespace sennit::detail::verbs {

class PinnedBuffers::Pinned final : public PinnedBuffer {
 public:
  Pinned(Owned<ibv_mr> region, std::uint64_t address, std::atomic<std::uint64_t>& guard, std::uint64_t serial)
      : region_(std::move(region)), guard_(guard) {
    guard = serial;
    // The upper half keeps a key of 0 apart from none.
    buffer = {address, reinterpret_cast<std::uintptr_t>(&guard), serial, 1ULL << 32 | region_->rkey};
  }
  ~Pinned() override { guard_ = 0; }

 private:
  Owned<ibv_mr> region_;
  std::atomic<std::uint64_t>& guard_;
};

/// The guards get their own page, since a forked child may not inherit a registered one.
PinnedBuffers::OwnedGuards PinnedBuffers::make_guards() {
  const auto page = static_cast<std::size_t>(getpagesize());
  void* memory = std::aligned_alloc(page, page);
  if (memory == nullptr) throw std::bad_alloc();
  return {new (memory) Guards{}, std::free};
}

Status PinnedBuffers::start() {
  allowed_ = settings_.rc_pull && ibv().is_fork_initialized() != IBV_FORK_DISABLED;
  if (settings_.rc_pull && !allowed_)
    log_.info(
        "large messages will be copied: on this kernel a fork could corrupt them unless RDMAV_FORK_SAFE=1");
  table_ = device_.register_memory(std::as_bytes(std::span(*guards_)),
                                   IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ);
  return table_ != nullptr ? Status() : verbs_failure("register memory");
}

Owned<ibv_mr> PinnedBuffers::register_memory(Bytes bytes, int access) {
  return allowed_ ? noting_failure(device_.register_memory(bytes, access)) : nullptr;
}

Owned<ibv_mr> PinnedBuffers::noting_failure(Owned<ibv_mr> region) {
  if (region == nullptr && !std::exchange(complained_, true))
    log_.info("{}; large messages will be copied", verbs_failure("register a buffer").message());
  return region;
}

std::unique_ptr<PinnedBuffer> PinnedBuffers::pin(Bytes bytes) {
  if (!allowed_ || bytes.size() < least) return nullptr;
  auto* guard = std::ranges::find_if(*guards_, [](const auto& word) { return word == 0; });
  if (guard == guards_->end()) return nullptr;
  std::uint64_t address = 0;
  Owned<ibv_mr> region = noting_failure(device_.register_for_peers(bytes, IBV_ACCESS_REMOTE_READ, address));
  return region != nullptr ? std::make_unique<Pinned>(std::move(region), address, *guard, ++serial_)
                           : nullptr;
}

}  // namespace sennit::detail::verbs
