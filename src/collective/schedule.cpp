#include "collective/schedule.hpp"

namespace sennit::detail {

void Schedule::clear() {
  steps_.clear();
  scratch_.clear();
  scratch_size_ = 0;
  landing_ = {};
}

void Schedule::reduce_with(Reduction reduction) {
  kernel_ = combine_for(reduction);
  element_size_ = sennit::element_size(reduction);
}

void Schedule::copy(std::byte* to, Bytes from) {
  if (!from.empty() && to != from.data())
    steps_.push_back({Step::Kind::copy, 0, from.size(), to, from.data()});
}

void Schedule::land_and_combine(Rank from, MutableBytes to, const std::byte* own, Own side) {
  if (own == to.data() && landing_.size() < to.size()) landing_ = scratch(to.size());
  const MutableBytes theirs = own == to.data() ? landing_.first(to.size()) : to;
  receive(from, theirs);
  wait();
  side == Own::left ? combine(to, own, theirs.data()) : combine(to, theirs.data(), own);
}

void Schedule::receive_combined(Rank from, MutableBytes to, const std::byte* own, Own side) {
  // Combining a message where the link has it spares a copy, and costs an allocation.
  constexpr std::size_t least_combined_in_place = 2048;
  if (to.size() < least_combined_in_place) return land_and_combine(from, to, own, side);
  steps_.push_back({Step::Kind::receive_combined, from, to.size(), to.data(),
                    side == Own::left ? own : nullptr, side == Own::right ? own : nullptr});
  wait();
}

void Schedule::trade_combined(Rank with, MutableBytes to, const std::byte* own, Own side) {
  send(with, {own, to.size()});
  own == to.data() ? land_and_combine(with, to, own, side) : receive_combined(with, to, own, side);
}

MutableBytes Schedule::scratch(std::size_t size) {
  scratch_size_ += size;
  return {scratch_.emplace_back(std::make_unique_for_overwrite<std::byte[]>(size)).get(), size};
}

Bytes Schedule::set_aside(Bytes bytes) {
  const MutableBytes room = scratch(bytes.size());
  copy(room.data(), bytes);
  return room;
}

}  // namespace sennit::detail
