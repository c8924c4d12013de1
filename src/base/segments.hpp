#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <vector>

#include "base/bytes.hpp"

namespace sennit::detail {

/// An operation's own copy of a scatter or gather list. A single piece needs no allocation.
template <typename Piece>
class Segments {
 public:
  Segments() = default;
  explicit Segments(Piece piece) : whole_(piece) {}
  /// Throws std::bad_alloc.
  explicit Segments(std::span<const Piece> pieces) : whole_(pieces.empty() ? Piece() : pieces[0]) {
    if (pieces.size() <= 1) return;
    many_ = std::make_unique<std::vector<Piece>>(pieces.begin(), pieces.end());
    whole_ = {whole_.data(), total_size(pieces)};
  }

  /// Only if contiguous().
  void assign(Piece piece) { whole_ = piece; }

  [[nodiscard]] std::size_t size() const { return whole_.size(); }
  [[nodiscard]] bool contiguous() const { return many_ == nullptr; }
  [[nodiscard]] auto* data() const { return whole_.data(); }
  [[nodiscard]] std::span<const Piece> pieces() const {
    return contiguous() ? std::span(&whole_, 1) : std::span<const Piece>(*many_);
  }

  /// The longest contiguous run, of at most `limit` bytes, that starts at `offset`.
  [[nodiscard]] Piece run(std::size_t offset, std::size_t limit) const {
    for (const Piece piece : pieces()) {
      if (offset < piece.size()) return piece.subspan(offset, std::min(limit, piece.size() - offset));
      offset -= piece.size();
    }
    return {};
  }

  /// Copies in as much of `bytes` as fits.
  void fill(Bytes bytes) const {
    if (contiguous()) return copy_bytes(data(), bytes.data(), std::min(bytes.size(), size()));
    scatter(pieces(), bytes);
  }

 private:
  Piece whole_;  // With many pieces, only its start and its size mean anything.
  std::unique_ptr<std::vector<Piece>> many_;
};

}  // namespace sennit::detail
