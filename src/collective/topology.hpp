#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace sennit::detail {

using Rank = std::uint32_t;

/// Some of a group's members, in the order in which an algorithm is to see them.
struct Team {
  std::span<const Rank> ranks;
  std::size_t me = 0;  ///< An index into `ranks`.

  [[nodiscard]] std::size_t size() const { return ranks.size(); }
  /// These give indices, round the ring. The distance is at most size().
  [[nodiscard]] std::size_t after(std::size_t distance) const { return (me + distance) % size(); }
  [[nodiscard]] std::size_t before(std::size_t distance) const { return (me + size() - distance) % size(); }
};

/// Which of a group's members share a host. Every member works out the same.
class Topology {
 public:
  Topology() = default;
  /// `places` has a number for each rank, which is the same for those on one host. Throws std::bad_alloc.
  Topology(std::span<const std::uint64_t> places, Rank me);

  [[nodiscard]] Rank me() const { return me_; }
  [[nodiscard]] std::size_t size() const { return by_host_.size(); }
  /// Everybody, host by host, so that neighbours are mostly on the same one.
  [[nodiscard]] Team all() const { return {by_host_, host_start_ + local_index_}; }
  [[nodiscard]] std::size_t index_in_all(Rank rank) const;
  [[nodiscard]] Team local() const {
    return {std::span(by_host_).subspan(host_start_, host_size_), local_index_};
  }
  /// From each host, the member that has this one's index in local(). Only for a leader, whose index is 0, or
  /// if even().
  [[nodiscard]] Team across() const { return {across_, host_}; }

  [[nodiscard]] bool one_host() const { return host_size_ == size(); }
  /// Whether there are several hosts, and some have several members.
  [[nodiscard]] bool two_levels() const { return hosts_ > 1 && hosts_ < size(); }
  /// Whether all the hosts have equally many.
  [[nodiscard]] bool even() const { return even_; }

 private:
  std::vector<Rank> by_host_;
  std::vector<Rank> across_;
  Rank me_ = 0;
  std::size_t hosts_ = 0;
  std::size_t host_ = 0;
  std::size_t host_start_ = 0;
  std::size_t host_size_ = 0;
  std::size_t local_index_ = 0;
  bool even_ = true;
};

}  // namespace sennit::detail
