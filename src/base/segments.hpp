#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <vector>

#include "base/bytes.hpp"
#include "base/gpu_memory.hpp"

namespace sennit::detail {

/// The most bytes that a Packer is asked for at once. They stay in the cache until the link copies them.
inline constexpr std::size_t packed_part = 64 << 10;

/// An operation's own copy of a scatter or gather list, or of the user's function in place of one. A single
/// piece needs no allocation.
template <typename Piece>
class Segments {
 public:
  static constexpr bool is_source = std::is_same_v<Piece, Bytes>;
  using Function = std::conditional_t<is_source, Packer, Unpacker>;

  Segments() = default;
  explicit Segments(Piece piece) : whole_(piece) {}
  /// These throw std::bad_alloc.
  explicit Segments(std::span<const Piece> pieces) : whole_(pieces.empty() ? Piece() : pieces[0]) {
    if (pieces.size() <= 1) return;
    many_ = std::make_unique<Many>();
    many_->pieces.assign(pieces.begin(), pieces.end());
    whole_ = {whole_.data(), total_size(pieces)};
  }
  explicit Segments(const Function& function)
      : whole_(static_cast<std::byte*>(nullptr), function.size), many_(std::make_unique<Many>()) {
    many_->function = function;
    if (is_source) many_->stage = std::make_unique_for_overwrite<std::byte[]>(packed_part);
  }

  /// For pieces of which some are on a GPU. They count as packed().
  Segments(GpuStream& stream, std::span<const Piece> pieces)
      : Segments(function_for(stream, total_size(pieces))) {
    many_->stream = &stream;
    if (pieces.size() == 1) many_->on_gpu = pieces[0];
  }

  /// Empty unless they are one piece of GPU memory.
  [[nodiscard]] Piece on_gpu() const { return many_ != nullptr ? many_->on_gpu : Piece(); }
  /// Whether a GPU's bytes could not be read, so that run() gives none.
  [[nodiscard]] bool failed() const {
    return many_ != nullptr && many_->stream != nullptr && many_->stream->failed();
  }
  /// Only if contiguous().
  void assign(Piece piece) { whole_ = piece; }

  [[nodiscard]] std::size_t size() const { return whole_.size(); }
  [[nodiscard]] bool contiguous() const { return many_ == nullptr; }
  /// Whether the bytes come from a Packer or go to an Unpacker. There are no pieces() then.
  [[nodiscard]] bool packed() const { return many_ != nullptr && many_->pieces.empty(); }
  [[nodiscard]] auto* data() const { return whole_.data(); }
  [[nodiscard]] std::span<const Piece> pieces() const {
    return contiguous() ? std::span(&whole_, 1) : std::span<const Piece>(many_->pieces);
  }

  /// The longest contiguous run, of at most `limit` bytes, that starts at `offset`. With a Packer, the offset
  /// must lie within the last run or at its end.
  [[nodiscard]] Piece run(std::size_t offset, std::size_t limit) const {
    if constexpr (is_source) {
      if (packed()) return stage(offset, limit);
    }
    for (const Piece piece : pieces()) {
      if (offset < piece.size()) return piece.subspan(offset, std::min(limit, piece.size() - offset));
      offset -= piece.size();
    }
    return {};
  }

  /// Copies in as much of `bytes` as fits.
  void fill(Bytes bytes) const {
    if (contiguous()) return copy_bytes(data(), bytes.data(), std::min(bytes.size(), size()));
    packed() ? unpack(0, bytes.first(std::min(bytes.size(), size()))) : scatter(pieces(), bytes);
  }
  /// Only if packed().
  void unpack(std::size_t offset, Bytes bytes) const {
    if (!bytes.empty()) many_->function.unpack(many_->function.state, offset, bytes.data(), bytes.size());
  }

 private:
  struct Many {
    std::vector<Piece> pieces;
    Function function;
    std::unique_ptr<std::byte[]> stage;  // What has been packed, as the link may take only some of it.
    std::size_t stage_start = 0;
    std::size_t stage_end = 0;
    GpuStream* stream = nullptr;
    Piece on_gpu;
  };

  static Function function_for(GpuStream& stream, std::size_t size) {
    const auto move = [](void* state, std::size_t /*offset*/, auto* bytes, std::size_t part) {
      if constexpr (is_source) {
        static_cast<GpuStream*>(state)->read({static_cast<std::byte*>(bytes), part});
      } else {
        static_cast<GpuStream*>(state)->write({static_cast<const std::byte*>(bytes), part});
      }
    };
    return {size, move, &stream};
  }

  [[nodiscard]] Bytes stage(std::size_t offset, std::size_t limit) const {
    Many& it = *many_;
    if (offset == it.stage_end) {
      it.stage_start = offset;
      it.stage_end += std::min(limit, packed_part);
      it.function.pack(it.function.state, offset, it.stage.get(), it.stage_end - offset);
    }
    if (failed()) return {};
    return {it.stage.get() + (offset - it.stage_start), std::min(limit, it.stage_end - offset)};
  }

  Piece whole_;  // With many pieces, only its start and its size mean anything.
  std::unique_ptr<Many> many_;
};

}  // namespace sennit::detail
