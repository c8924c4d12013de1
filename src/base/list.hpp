#pragma once

#include <cstddef>

namespace sennit::detail {

template <typename T>
struct ListNode {
  T* previous = nullptr;
  T* next = nullptr;
};

/// An intrusive list, so that queueing an operation never allocates. It does not own its items.
template <typename T>
class List {
 public:
  [[nodiscard]] bool empty() const { return first_ == nullptr; }
  [[nodiscard]] T* front() const { return first_; }
  [[nodiscard]] T* back() const { return last_; }

  void push_back(T& item) {
    item.previous = last_;
    item.next = nullptr;
    (last_ != nullptr ? last_->next : first_) = &item;
    last_ = &item;
  }

  void remove(T& item) {
    (item.previous != nullptr ? item.previous->next : first_) = item.next;
    (item.next != nullptr ? item.next->previous : last_) = item.previous;
  }

  /// Removes the items from the first to `last`. They stay linked to each other.
  void remove_through(T& last) {
    first_ = last.next;
    (first_ != nullptr ? first_->previous : last_) = nullptr;
  }

  void remove_run(T& first, T& last) {
    (first.previous != nullptr ? first.previous->next : first_) = last.next;
    (last.next != nullptr ? last.next->previous : last_) = first.previous;
  }

  T* pop_front() {
    T* item = first_;
    if (item != nullptr) remove(*item);
    return item;
  }

  template <typename Predicate>
  [[nodiscard]] T* find(Predicate wanted) const {
    T* item = first_;
    while (item != nullptr && !wanted(*item)) item = item->next;
    return item;
  }

  /// Visits each item in order. The visitor may remove the item that it was given.
  template <typename Visitor>
  void for_each(Visitor visit) const {
    for (T* item = first_; item != nullptr;) {
      T* next = item->next;
      visit(*item);
      item = next;
    }
  }

 private:
  T* first_ = nullptr;
  T* last_ = nullptr;
};

}  // namespace sennit::detail
