#include "link/resume/replay_log.hpp"

#include <algorithm>
#include <array>
#include <bit>

namespace sennit::detail::resume {

void ReplayLog::reserve(std::size_t pieces, std::size_t copied) {
  constexpr std::size_t least_chunk = 512;
  constexpr std::size_t most_chunk = 256 << 10;
  if (pieces_.capacity() < pieces_.size() + pieces) pieces_.reserve(std::bit_ceil(pieces_.size() + pieces));
  if (filled_.capacity() < filled_.size() + 2) filled_.reserve(std::bit_ceil(filled_.size() + 2));
  if (tail_.capacity - tail_used_ >= copied) [[likely]]
    return;
  Chunk next = pool_.take(std::max(copied, std::clamp(2 * tail_.capacity, least_chunk, most_chunk)));
  std::swap(tail_, next);
  std::exchange(tail_used_, 0) > 0 ? filled_.push_back({end_, std::move(next)}) : pool_.give(std::move(next));
}

const std::byte* ReplayLog::put_in_tail(Bytes bytes) {
  std::byte* const place = tail_.bytes.get() + std::exchange(tail_used_, tail_used_ + bytes.size());
  copy_bytes(place, bytes.data(), bytes.size());
  return place;
}

void ReplayLog::copy(Bytes piece) {
  if (piece.empty()) return;
  const bool may_follow = tail_used_ > 0 && !pieces_.empty() && pieces_.back().data != nullptr;
  const std::byte* const place = put_in_tail(piece);
  if (!may_follow || pieces_.back().data + pieces_.back().size != place)
    return add({place, piece.size()}, false);
  pieces_.back().size += piece.size();
  end_ += piece.size();
}

void ReplayLog::add(Bytes piece, bool borrowed) {
  pieces_.push_back({std::exchange(end_, end_ + piece.size()), piece.data(), piece.size(), borrowed});
}

void ReplayLog::adopt(Bytes piece, Chunk chunk) {
  add(piece, false);
  filled_.push_back({end_, std::move(chunk)});
}

void ReplayLog::acknowledge(std::uint64_t position) {
  position = std::min(position, end_);
  if (position <= begin_) return;
  begin_ = position;
  pieces_.erase(pieces_.begin(), pieces_.begin() + static_cast<std::ptrdiff_t>(index_of(position)));
  if (pieces_.empty()) {
    tail_used_ = 0;
  } else {
    Piece& first = pieces_.front();
    const std::size_t gone = position - std::exchange(first.start, position);
    first.size -= gone;
    if (first.data != nullptr) first.data += gone;
  }
  auto each = filled_.begin();
  for (; each != filled_.end() && each->until <= position; ++each) pool_.give(std::move(each->chunk));
  filled_.erase(filled_.begin(), each);
}

/// Of the piece that holds the position, or else of the first after it.
std::size_t ReplayLog::index_of(std::uint64_t position) const {
  return static_cast<std::size_t>(std::ranges::upper_bound(pieces_, position, {}, &Piece::end) -
                                  pieces_.begin());
}

std::uint64_t ReplayLog::first_borrowed() const {
  const auto found = std::ranges::find(pieces_, true, &Piece::borrowed);
  return found != pieces_.end() ? found->start : end_;
}

void ReplayLog::split_at(std::uint64_t position) {
  const std::size_t index = index_of(position);
  if (index == pieces_.size() || !pieces_[index].borrowed || pieces_[index].start >= position) return;
  const Piece whole = pieces_[index];
  const std::size_t front = position - whole.start;
  pieces_.insert(pieces_.begin() + static_cast<std::ptrdiff_t>(index) + 1,
                 {position, whole.data + front, whole.size - front, true});
  pieces_[index].size = front;
}

bool ReplayLog::copy_borrowed(std::uint64_t from, std::uint64_t to, Copy careful) noexcept try {
  split_at(from);
  split_at(to);
  for (std::size_t i = index_of(from); i < pieces_.size() && pieces_[i].start < to; ++i) {
    if (!pieces_[i].borrowed) continue;
    reserve(0, pieces_[i].size);
    const Bytes bytes(pieces_[i].data, pieces_[i].size);
    if (careful != nullptr && !careful(tail_.bytes.get() + tail_used_, bytes)) return false;
    pieces_[i].data = careful != nullptr
                          ? tail_.bytes.get() + std::exchange(tail_used_, tail_used_ + bytes.size())
                          : put_in_tail(bytes);
    pieces_[i].borrowed = false;
  }
  return true;
} catch (const std::bad_alloc&) {
  return false;
}

void ReplayLog::drop_borrowed(std::uint64_t to) {
  for (Piece& piece : pieces_) {
    if (piece.start < to && std::exchange(piece.borrowed, false)) piece.data = nullptr;
  }
}

std::span<const Bytes> ReplayLog::gather(std::uint64_t from, std::uint64_t to, std::span<Bytes> room) const {
  static constexpr std::array<std::byte, 4096> zeros{};
  std::size_t count = 0;
  for (std::size_t i = index_of(from); from < to && count < room.size(); from += room[count++].size()) {
    if (from < begin_) {
      room[count] = Bytes(zeros).first(std::min(zeros.size(), std::min(to, begin_) - from));
      continue;
    }
    const Piece& piece = pieces_[i++];
    if (piece.data == nullptr) break;
    room[count] = {piece.data + (from - piece.start), std::min(to, piece.end()) - from};
  }
  return room.first(count);
}

void ReplayLog::trim() {
  if (begin_ < end_) return;
  tail_ = {};
  pieces_ = std::vector<Piece>();
  filled_ = std::vector<Filled>();
}

}  // namespace sennit::detail::resume
