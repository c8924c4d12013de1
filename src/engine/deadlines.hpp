#pragma once

#include <algorithm>
#include <vector>

#include "base/clock.hpp"

namespace sennit::detail {

/// The times at which operations are to be given up. An operation that ends leaves its entry behind, so that
/// ending costs nothing; its id then finds nothing.
class Deadlines {
 public:
  struct Entry {
    Time when;
    std::uint64_t id;
    bool is_send;

    friend auto operator<=>(const Entry&, const Entry&) = default;
  };

  explicit Deadlines(const Clock& clock) : clock_(clock) {}

  [[nodiscard]] Time after(Duration timeout) const {
    return timeout == forever ? never : detail::after(clock_.now(), std::max(timeout, Duration::zero()));
  }
  /// Throws std::bad_alloc.
  void add(const Entry& entry) {
    if (entry.when == never) return;
    heap_.push_back(entry);
    std::ranges::push_heap(heap_, std::greater());
  }

  [[nodiscard]] std::size_t size() const { return heap_.size(); }
  [[nodiscard]] Time next() const { return heap_.empty() ? never : heap_.front().when; }
  Entry pop() {
    std::ranges::pop_heap(heap_, std::greater());
    const Entry first = heap_.back();
    heap_.pop_back();
    return first;
  }
  template <typename Predicate>
  void drop_if(Predicate stale) {
    std::erase_if(heap_, stale);
    std::ranges::make_heap(heap_, std::greater());
  }

 private:
  const Clock& clock_;
  std::vector<Entry> heap_;
};

}  // namespace sennit::detail
