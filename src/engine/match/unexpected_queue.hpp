#pragma once

#include <array>

#include "base/pool.hpp"
#include "engine/match/fifo_table.hpp"

namespace sennit::detail {

/// Unmatched messages in arrival order. Finds the oldest that a pattern accepts.
///
/// A message is hashed once for each shape of pattern that has searched past the front of the queue.
/// Item derives from ListNode<Item>, and has a MatchKey `key()` and an UnexpectedQueue::Node* `nodes`.
template <typename Item>
class UnexpectedQueue {
  struct Table;

 public:
  struct Node : ListNode<Node> {
    MatchKey key;
    Item* item = nullptr;
    Table* table = nullptr;
    Node* sibling = nullptr;  // The same item in another table.
  };

  [[nodiscard]] const List<Item>& items() const { return items_; }

  void push(Item& item) {
    items_.push_back(item);
    item.nodes = nullptr;
    for (Table& table : tables()) {
      if (table.unindexed == nullptr) table.unindexed = &item;
    }
  }

  void remove(Item& item) {
    for (Table& table : tables()) {
      if (table.unindexed == &item) table.unindexed = item.next;
    }
    items_.remove(item);
    while (Node* node = item.nodes) {
      item.nodes = node->sibling;
      node->table->nodes.remove(*node);
      nodes_.recycle(*node);
    }
    if (items_.empty()) tables_used_ = 0;
  }

  /// Whether the queue is short, and has nothing that the pattern accepts.
  [[nodiscard]] bool surely_lacks(const Pattern& pattern) const {
    const Item* item = items_.front();
    for (int left = direct_scan_length; item != nullptr && left > 0 && !pattern.matches(item->key()); --left)
      item = item->next;
    return item == nullptr;
  }

  /// Throws std::bad_alloc, and is then unchanged.
  Item* find(const Pattern& pattern) {
    Item* item = items_.front();
    for (int scanned = 0; item != nullptr; item = item->next) {
      if (pattern.matches(item->key())) break;
      if (++scanned == direct_scan_length && item->next != nullptr) return look_up(pattern);
    }
    return item;
  }

 private:
  struct Table {
    MatchShape shape;
    FifoTable<Node> nodes;
    Item* unindexed = nullptr;  // This entry and all later ones are not in this table.
  };

  std::span<Table> tables() { return std::span(tables_).first(tables_used_); }

  [[gnu::noinline]] Item* look_up(const Pattern& pattern) {
    Table* table = table_for(pattern.shape());
    if (table == nullptr) return items_.find([&](const Item& item) { return pattern.matches(item.key()); });
    for (; table->unindexed != nullptr; table->unindexed = table->unindexed->next) {
      index(*table, *table->unindexed);
    }
    const Node* node = table->nodes.oldest(table->shape.reduce(pattern.key));
    return node != nullptr ? node->item : nullptr;
  }

  void index(Table& table, Item& item) {
    table.nodes.make_room();
    Node& node = nodes_.make();
    node.key = table.shape.reduce(item.key());
    node.item = &item;
    node.table = &table;
    node.sibling = std::exchange(item.nodes, &node);
    table.nodes.insert(node);
  }

  Table* table_for(MatchShape shape) {
    for (Table& table : tables()) {
      if (table.shape == shape) return &table;
    }
    if (tables_used_ == tables_.size()) return nullptr;
    Table& table = tables_[tables_used_++];
    table.shape = shape;
    table.unindexed = items_.front();
    return &table;
  }

  List<Item> items_;
  std::size_t tables_used_ = 0;
  std::array<Table, max_match_shapes> tables_;
  Pool<Node> nodes_;
};

}  // namespace sennit::detail
