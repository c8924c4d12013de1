#include "collective/agreement.hpp"

#include <algorithm>
#include <functional>
#include <utility>

namespace sennit::detail {

Agreement::Agreement(std::size_t members, Rank me, std::uint64_t flags)
    : own_(first_absent + (members + 63) / 64), theirs_(members * own_.size()), heard_(members) {
  own_[flags_word] = flags;
  for (Rank rank = 0; rank < members; ++rank) {
    if (rank != me) partners_.push_back(rank);
  }
}

void Agreement::note_heard(const std::byte* room) {
  heard_[static_cast<std::size_t>(room - room_for(0).data()) / ballot().size()] = true;
}

void Agreement::end_round() {
  decided_ = own_[last_word] != 0;
  if (decided_) return;
  const bool first = std::exchange(first_round_, false);
  bool missed = false;
  std::erase_if(partners_, [&](Rank rank) {
    if (!heard_[rank]) {
      if (first) own_[first_absent + rank / 64] |= std::uint64_t{1} << rank % 64;
      return missed = true;
    }
    heard_[rank] = false;
    const auto theirs = std::span(theirs_).subspan(rank * own_.size(), own_.size());
    std::ranges::transform(own_, theirs, own_.begin(), std::bit_or());
    return theirs[last_word] != 0;
  });
  if (!first && !missed) own_[last_word] = 1;
}

}  // namespace sennit::detail
