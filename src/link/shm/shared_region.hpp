#pragma once

// A region in a file of its own: a page that describes it, and then its bytes.

#include "base/os/shared_memory.hpp"
#include "link/window.hpp"

namespace sennit::detail::shm {

class SharedRegion final : public Allocation {
 public:
  static Result<std::unique_ptr<Allocation>> create(std::size_t size, bool sparse);
  SharedRegion(Fd file, Mapping memory)
      : file_(std::make_shared<Fd>(std::move(file))), memory_(std::make_shared<Mapping>(std::move(memory))) {}

  [[nodiscard]] std::byte* data() const override { return memory_->data() + page_size(); }
  void publish(const Terms& terms) override;
  void revoke() override;
  std::unique_ptr<PinnedBuffer> lend(Bytes message, std::uint64_t guard) noexcept override;
  /// Null if seals cannot enforce the region's terms on a peer.
  [[nodiscard]] const std::shared_ptr<const Fd>& file() const { return file_; }

 private:
  std::shared_ptr<const Fd> file_;
  std::shared_ptr<const Mapping> memory_;
  Key key_{};
};

/// Maps a peer's SharedRegion, given its LivenessWord. Only `no_resources` is worth another try.
Result<std::unique_ptr<Window>> open_window(const Fd& file, std::shared_ptr<const Mapping> liveness);

}  // namespace sennit::detail::shm
