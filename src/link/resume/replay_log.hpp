#pragma once

#include <cstdint>

#include "base/bytes.hpp"
#include "link/chunk.hpp"

namespace sennit::detail::resume {

/// The bytes of a stream that its peer has yet to acknowledge, by their positions in it. Bulk data is only
/// borrowed, and a large buffer is taken over, so that little is copied.
class ReplayLog {
 public:
  /// False if the bytes cannot be read.
  using Copy = bool (*)(std::byte* to, Bytes from);

  explicit ReplayLog(ChunkPool& pool) : pool_(pool) {}

  [[nodiscard]] std::uint64_t begin() const { return begin_; }
  [[nodiscard]] std::uint64_t end() const { return end_; }

  /// Makes sure that this many pieces can be added, of which `copied` bytes by copy(). Throws std::bad_alloc.
  void reserve(std::size_t pieces, std::size_t copied);
  void copy(Bytes piece);
  void borrow(Bytes piece) { add(piece, true); }
  /// `piece` lies in `chunk`.
  void adopt(Bytes piece, Chunk chunk);
  /// Forgets all before `position`.
  void acknowledge(std::uint64_t position);

  /// end() if none is borrowed.
  [[nodiscard]] std::uint64_t first_borrowed() const;
  /// Copies the borrowed bytes between two positions. False if that fails for some of them.
  bool copy_borrowed(std::uint64_t from, std::uint64_t to, Copy careful = nullptr) noexcept;
  /// Lets go of the borrowed pieces that start before `to` without reading them. They cannot be replayed.
  void drop_borrowed(std::uint64_t to);

  /// The first pieces between two positions. Zeros stand for acknowledged bytes, which the peer ignores.
  /// Empty if the first has been dropped.
  [[nodiscard]] std::span<const Bytes> gather(std::uint64_t from, std::uint64_t to,
                                              std::span<Bytes> room) const;
  /// Frees its memory if it is empty.
  void trim();

 private:
  struct Piece {
    std::uint64_t start;
    const std::byte* data;  ///< Null if it has been dropped.
    std::size_t size;
    bool borrowed;

    [[nodiscard]] std::uint64_t end() const { return start + size; }
  };
  struct Filled {
    std::uint64_t until;
    Chunk chunk;
  };

  void add(Bytes piece, bool borrowed);
  const std::byte* put_in_tail(Bytes bytes);
  void split_at(std::uint64_t position);
  [[nodiscard]] std::size_t index_of(std::uint64_t position) const;

  ChunkPool& pool_;
  std::vector<Piece> pieces_;
  std::vector<Filled> filled_;
  Chunk tail_;  // Copies go here.
  std::size_t tail_used_ = 0;
  std::uint64_t begin_ = 0;
  std::uint64_t end_ = 0;
};

}  // namespace sennit::detail::resume
