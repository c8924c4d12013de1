#pragma once

#include <array>

#include "base/pool.hpp"
#include "engine/match/fifo_table.hpp"

namespace sennit::detail {

/// Receives in posting order. Finds the oldest that accepts a message.
///
/// Most messages match near the front, so entries are hashed only once a search has gone past it.
/// Item derives from ListNode<Item>, and has a Pattern `pattern` and a PostedQueue::Node* `node`.
template <typename Item>
class PostedQueue {
  struct Table;

 public:
  struct Node : ListNode<Node> {
    MatchKey key;
    Item* item = nullptr;
    Table* table = nullptr;  // Null in the overflow list.
    std::uint64_t order = 0;
  };

  [[nodiscard]] const List<Item>& items() const { return items_; }

  void push(Item& item) {
    items_.push_back(item);
    item.node = nullptr;
    if (unindexed_ == nullptr) unindexed_ = &item;
  }

  void remove(Item& item) {
    if (unindexed_ == &item) unindexed_ = item.next;
    items_.remove(item);
    if (item.node != nullptr) unindex(*item.node);
  }

  /// The oldest entry, if there is one and none has been hashed.
  [[nodiscard]] Item* plain_front() const { return unindexed_ == items_.front() ? unindexed_ : nullptr; }
  /// Removes the entries from plain_front() to `last`. They stay linked to each other.
  void remove_through(Item& last) {
    unindexed_ = last.next;
    items_.remove_through(last);
  }

  /// Like remove_through(), from any entry. None may have been hashed.
  void remove_run(Item& first, Item& last) {
    items_.remove_run(first, last);
    unindexed_ = items_.front();
  }

  /// Throws std::bad_alloc, and is then unchanged.
  Item* find(MatchKey message) {
    Item* item = items_.front();
    for (int scanned = 0; item != nullptr; item = item->next) {
      if (item->pattern.matches(message)) break;
      if (++scanned == direct_scan_length && item->next != nullptr) return look_up(message);
    }
    return item;
  }

 private:
  struct Table {
    MatchShape shape;
    FifoTable<Node> nodes;
  };

  [[gnu::noinline]] Item* look_up(MatchKey message) {
    for (; unindexed_ != nullptr; unindexed_ = unindexed_->next) index(*unindexed_);
    Node* best = overflow_.find([message](const Node& node) { return node.item->pattern.matches(message); });
    for (const Table& table : std::span(tables_).first(tables_used_)) {
      Node* node = table.nodes.oldest(table.shape.reduce(message));
      if (node != nullptr && (best == nullptr || node->order < best->order)) best = node;
    }
    return best != nullptr ? best->item : nullptr;
  }

  void index(Item& item) {
    Table* table = table_for(item.pattern.shape());
    if (table != nullptr) table->nodes.make_room();
    Node& node = nodes_.make();
    node.key = item.pattern.shape().reduce(item.pattern.key);
    node.item = &item;
    node.table = table;
    node.order = next_order_++;
    table != nullptr ? table->nodes.insert(node) : overflow_.push_back(node);
    item.node = &node;
  }

  [[gnu::noinline]] void unindex(Node& node) {
    node.table != nullptr ? node.table->nodes.remove(node) : overflow_.remove(node);
    nodes_.recycle(node);
  }

  Table* table_for(MatchShape shape) {
    Table* spare = nullptr;
    for (Table& table : std::span(tables_).first(tables_used_)) {
      if (table.shape == shape) return &table;
      if (table.nodes.empty()) spare = &table;
    }
    if (spare == nullptr && tables_used_ < tables_.size()) spare = &tables_[tables_used_++];
    if (spare != nullptr) spare->shape = shape;
    return spare;
  }

  List<Item> items_;
  Item* unindexed_ = nullptr;  // This entry and all later ones have no node.
  std::array<Table, max_match_shapes> tables_;
  std::size_t tables_used_ = 0;
  List<Node> overflow_;
  Pool<Node> nodes_;
  std::uint64_t next_order_ = 0;
};

}  // namespace sennit::detail
