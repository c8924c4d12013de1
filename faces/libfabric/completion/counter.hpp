#pragma once

#include "completion/waitable.hpp"

namespace sennit::provider {

class Counter final : public Object<Counter, fid_cntr, FI_CLASS_CNTR>, public Waitable {
 public:
  Counter(std::shared_ptr<Shared> domain, void* context);

  int in_use() {
    return regions > 0 ? refuse(FI_EBUSY, "close the regions before the counter that they are bound to")
                       : endpoints.in_use("counter");
  }
  using Waitable::control;

  sennit::Counter counts;
  std::size_t regions = 0;  ///< That are bound to it.
  /// An endpoint's descriptor has been silenced, perhaps before this counter's sleeper saw it.
  void ring_if_moved() {
    if (total() != total_seen_) ring();
  }

 private:
  using Count = std::atomic<std::uint64_t> sennit::Counter::*;

  template <Count count>
  std::uint64_t read();
  template <Count count>
  int add(std::uint64_t value);
  template <Count count>
  int set(std::uint64_t value);
  int wait(std::uint64_t threshold, int timeout);

  [[nodiscard]] std::uint64_t total() const { return counts.succeeded + counts.failed; }
  bool has_news() override { return std::exchange(total_seen_, total()) != total(); }

  std::uint64_t total_seen_ = 0;
};

}  // namespace sennit::provider
