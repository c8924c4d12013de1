#pragma once

#include <algorithm>
#include <memory>
#include <span>

#include "base/bytes.hpp"

namespace sennit::detail {

/// An operation's own copy of a scatter or gather list. A single piece needs no allocation.
template <typename Piece>
class Segments {
 public:
  void assign(Piece piece) {
    only_ = piece;
    many_.reset();
    count_ = 1;
    size_ = piece.size();
  }

  void assign(std::span<const Piece> pieces) {
    if (pieces.size() <= 1) return assign(pieces.empty() ? Piece() : pieces[0]);
    many_ = std::make_unique<Piece[]>(pieces.size());
    std::ranges::copy(pieces, many_.get());
    only_ = pieces[0];
    count_ = pieces.size();
    size_ = total_size(pieces);
  }

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] bool contiguous() const { return count_ == 1; }
  [[nodiscard]] auto* data() const { return only_.data(); }
  [[nodiscard]] std::span<const Piece> pieces() const {
    return {contiguous() ? &only_ : many_.get(), count_};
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
    if (contiguous()) return copy_bytes(only_.data(), bytes.data(), std::min(bytes.size(), size_));
    for (const Piece piece : pieces()) {
      const std::size_t part = std::min(bytes.size(), piece.size());
      copy_bytes(piece.data(), bytes.data(), part);
      bytes = bytes.subspan(part);
    }
  }

 private:
  Piece only_;
  std::unique_ptr<Piece[]> many_;
  std::size_t count_ = 1;
  std::size_t size_ = 0;
};

}  // namespace sennit::detail
