#pragma once

#include <functional>
#include <memory>
#include <unordered_map>

#include "base/segments.hpp"
#include "engine/completion_queue.hpp"
#include "sennit/remote.hpp"

namespace sennit::detail {

/// Gives a short operation host memory in place of its buffers on a GPU. What it sends is copied before it is
/// posted, and what it gets, before its end is reported. A long one is given a GpuStream instead.
///
/// Such an operation is given a counter of the Staging's, by which its end is recognized.
class Staging final : public CompletionQueue::Finisher {
 public:
  using Sources = std::span<const Bytes>;
  using Targets = std::span<const MutableBytes>;
  using Post = std::function<Status(Sources, Targets, Counter*)>;

  /// No link takes a longer one in one frame.
  static constexpr std::size_t longest_whole = packed_part;

  explicit Staging(GpuMemory& gpu) : gpu_(gpu) {}

  template <typename Piece>
  [[nodiscard]] bool any_on_gpu(std::span<const Piece> pieces) const {
    return std::ranges::any_of(pieces,
                               [&](Piece piece) { return !piece.empty() && gpu_.holds(piece.data()); });
  }
  /// These throw std::bad_alloc.
  Status run(Sources from, Targets into, Counter* counter, const Post& post);
  template <typename Piece, typename PostStream>
  Status stream(std::span<const Piece> pieces, Counter* counter, PostStream post) {
    std::vector<MutableBytes> list;
    for (const Piece piece : pieces) list.emplace_back(const_cast<std::byte*>(piece.data()), piece.size());
    auto staged = std::make_unique<Staged>();
    if (!Segments<Piece>::is_source) staged->targets = {list[0]};
    gpu_.prepare(pieces);
    GpuStream& opened = *(staged->stream = gpu_.open(std::move(list), true));
    return keep(std::move(staged), counter,
                [&](Counter* stand_in) { return post(Segments<Piece>(opened, pieces), stand_in); });
  }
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
    std::unique_ptr<GpuStream> stream;
  };

  Status keep(std::unique_ptr<Staged> staged, Counter* counter, const std::function<Status(Counter*)>& post);
  bool gather(std::byte* to, Sources pieces);
  bool scatter(Targets pieces, Bytes bytes);

  GpuMemory& gpu_;
  std::unordered_map<Counter*, std::unique_ptr<Staged>> staged_;
};

}  // namespace sennit::detail
