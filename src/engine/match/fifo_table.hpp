#pragma once

#include <algorithm>
#include <bit>
#include <vector>

#include "base/list.hpp"
#include "engine/match/pattern.hpp"

namespace sennit::detail {

/// An intrusive hash table in which equal keys are found in the order of their insertion.
/// Node derives from ListNode<Node> and has a MatchKey `key`.
template <typename Node>
class FifoTable {
 public:
  [[nodiscard]] bool empty() const { return size_ == 0; }

  /// Makes the next insert() safe. Throws std::bad_alloc.
  void make_room() {
    if (size_ < buckets_.size()) return;
    std::vector<List<Node>> old(std::max<std::size_t>(4 * buckets_.size(), 64));
    old.swap(buckets_);
    shift_ = 64 - std::countr_zero(buckets_.size());
    for (List<Node>& bucket : old) {
      while (Node* node = bucket.pop_front()) buckets_[index(node->key)].push_back(*node);
    }
  }

  void insert(Node& node) {
    buckets_[index(node.key)].push_back(node);
    ++size_;
  }

  void remove(Node& node) {
    buckets_[index(node.key)].remove(node);
    --size_;
  }

  [[nodiscard]] Node* oldest(MatchKey key) const {
    return empty() ? nullptr : buckets_[index(key)].find([key](const Node& node) { return node.key == key; });
  }

 private:
  [[nodiscard]] std::size_t index(MatchKey key) const {
    // Tags differ in their high bits as often as in their low ones, so both are folded together.
    std::uint64_t hash = (key.tag ^ static_cast<std::uint64_t>(key.peer) * 0xc2b2ae3d27d4eb4f);
    hash ^= hash >> 32;
    return hash * 0x9e3779b97f4a7c15 >> shift_;
  }

  std::vector<List<Node>> buckets_;
  std::size_t size_ = 0;
  int shift_ = 0;
};

}  // namespace sennit::detail
