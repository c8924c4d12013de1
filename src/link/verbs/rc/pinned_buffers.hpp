#pragma once

#include "base/log.hpp"
#include "link/link.hpp"
#include "link/verbs/device.hpp"

namespace sennit::detail::verbs {

/// Registers the user's buffers, each for one operation. Nothing is kept for the next: a cache could not see
/// memory being unmapped.
///
/// A buffer can be unpinned during a read, so the reader then checks its guard word, in a table here.
class PinnedBuffers {
 public:
  /// Below this, registering takes longer than copying.
  static constexpr std::size_t least = 256 << 10;

  PinnedBuffers(const Device& device, const Settings& settings, Log& log)
      : device_(device), settings_(settings), log_(log) {}
  Status start();

  /// Whether memory other than packets may be registered.
  [[nodiscard]] bool allowed() const { return allowed_; }
  /// Null if that is not allowed or not possible.
  [[nodiscard]] Owned<ibv_mr> register_memory(Bytes bytes, int access);
  std::unique_ptr<PinnedBuffer> pin(Bytes bytes);
  [[nodiscard]] std::uint32_t guard_key() const { return table_->rkey; }

 private:
  class Pinned;
  /// Its size also bounds the memory that is pinned for sends that nothing has matched.
  using Guards = std::array<std::atomic<std::uint64_t>, 64>;
  using OwnedGuards = std::unique_ptr<Guards, void (*)(void*)>;

  static OwnedGuards make_guards();

  Owned<ibv_mr> noting_failure(Owned<ibv_mr> region);

  const Device& device_;
  const Settings& settings_;
  Log& log_;
  OwnedGuards guards_ = make_guards();
  Owned<ibv_mr> table_;
  std::uint64_t serial_ = 0;
  bool allowed_ = false;
  bool complained_ = false;
};

}  // namespace sennit::detail::verbs
