#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "outcome.hpp"
#include "sennit/collective.hpp"

/// Some of the PEs, in rising or falling order.
struct shmem_team {
  [[nodiscard]] int pe_of(int member) const {
    const int index = start + stride * member;
    return list != nullptr ? (*list)[static_cast<std::size_t>(index)] : index;
  }
  /// -1 if it is not one.
  [[nodiscard]] int member_of(int pe) const {
    if (list != nullptr) {
      const auto found = std::ranges::lower_bound(*list, pe);
      if (found == list->end() || *found != pe) return -1;
      pe = static_cast<int>(found - list->begin());
    }
    const int member = (pe - start) / stride;
    return (pe - start) % stride == 0 && member >= 0 && member < size ? member : -1;
  }

  int start = 0;
  int stride = 1;
  int size = 0;
  int me = -1;
  std::uint64_t tag = 0;  ///< Its group's id. The members work it out alike, without talking.
  std::shared_ptr<const std::vector<int>> list{};  ///< Sorted. If there is one, the strides go through it.
  std::uint64_t splits = 0;
  int num_contexts = 0;
  mutable std::optional<sennit::Group> group{};  ///< From its first collective on.
};

namespace sennit::shmem {

using Team = shmem_team;

/// The library's own tags. Those of other teams are hashes with the top bit set.
enum FixedTag : std::uint64_t {
  world_tag,
  shared_tag,
  farewell_tag,
  active_set_tag,
  agreement_tags = 1ULL << 62
};

/// By the mixer of splitmix64.
inline std::uint64_t derive_tag(std::uint64_t from, std::initializer_list<std::uint64_t> parts) {
  for (const std::uint64_t part : parts) {
    from = (from ^ from >> 30) * 0xbf58476d1ce4e5b9 + part + 0x9e3779b97f4a7c15;
    from = (from ^ from >> 27) * 0x94d049bb133111eb;
  }
  return (from ^ from >> 31) | 1ULL << 63;
}

}  // namespace sennit::shmem
