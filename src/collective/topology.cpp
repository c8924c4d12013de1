#include "collective/topology.hpp"

#include <algorithm>
#include <numeric>
#include <unordered_map>

namespace sennit::detail {

// Hosts are numbered as they first appear, and not by their places, so that the order of a reduction's
// operands is the same in every run with this layout.
Topology::Topology(std::span<const std::uint64_t> places, Rank me) : by_host_(places.size()), me_(me) {
  std::unordered_map<std::uint64_t, std::size_t> numbers;
  std::vector<std::size_t> sizes;
  for (const std::uint64_t place : places) {
    const auto [entry, is_new] = numbers.try_emplace(place, sizes.size());
    if (is_new) sizes.push_back(0);
    ++sizes[entry->second];
  }
  hosts_ = sizes.size();
  host_ = numbers[places[me]];
  host_size_ = sizes[host_];
  even_ = static_cast<std::size_t>(std::ranges::count(sizes, host_size_)) == hosts_;

  std::vector<std::size_t> starts(hosts_);
  std::exclusive_scan(sizes.begin(), sizes.end(), starts.begin(), std::size_t{0});
  host_start_ = starts[host_];
  std::vector<std::size_t> next = starts;
  for (Rank rank = 0; rank < places.size(); ++rank) {
    const std::size_t index = next[numbers[places[rank]]]++;
    by_host_[index] = rank;
    if (rank == me) local_index_ = index - host_start_;
  }
  if (!even_ && local_index_ != 0) return;
  for (const std::size_t start : starts) across_.push_back(by_host_[start + local_index_]);
}

std::size_t Topology::index_in_all(Rank rank) const {
  if (by_host_[rank] == rank) return rank;
  return static_cast<std::size_t>(std::ranges::find(by_host_, rank) - by_host_.begin());
}

}  // namespace sennit::detail
