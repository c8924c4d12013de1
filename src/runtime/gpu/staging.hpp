#pragma once

#include <functional>
#include <memory>
#include <unordered_map>

#include "engine/completion_queue.hpp"
#include "engine/gpu_memory.hpp"
#include "sennit/remote.hpp"

namespace sennit::detail {

/// Gives an operation host memory in place of its buffers on a GPU. What it sends is copied before it is
/// posted, and what it gets, before its end is reported.
///
/// Such an operation is given a counter of the Staging's, by which its end is recognized.
class Staging final : public CompletionQueue::Finisher {
 public:
  using Sources = std::span<const Bytes>;
  using Targets = std::span<const MutableBytes>;
  using Post = std::function<Status(Sources, Targets, Counter*)>;

  explicit Staging(GpuMemory& gpu) : gpu_(gpu) {}

  template <typename Piece>
  [[nodiscard]] bool any_on_gpu(std::span<const Piece> pieces) const {
    return std::ranges::any_of(pieces,
                               [&](Piece piece) { return !piece.empty() && gpu_.holds(piece.data()); });
  }
  /// These throw std::bad_alloc.
  Status run(Sources from, Targets into, Counter* counter, const Post& post);
  /// Copies GPU bytes that are needed only during the call to `room`, and repoints `bytes`.
  Status bring(Bytes& bytes, std::vector<std::byte>& room);

  Counter* finish(Counter* counter, Completion& done) override;

 private:
  using Room = std::unique_ptr<std::byte[]>;  // A vector would touch every page.

  struct Staged {
    Counter stand_in;
    Counter* counter = nullptr;
    Room source;
    Room landing;
    std::vector<MutableBytes> targets;
  };

  bool gather(std::byte* to, Sources pieces);
  bool scatter(Targets pieces, Bytes bytes);

  GpuMemory& gpu_;
  std::unordered_map<Counter*, std::unique_ptr<Staged>> staged_;
};

}  // namespace sennit::detail
