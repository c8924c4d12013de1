#pragma once

#include <rdma/fi_eq.h>

#include "bindings.hpp"

namespace sennit::provider {

class Counter final : public Object<Counter, fid_cntr, FI_CLASS_CNTR> {
 public:
  explicit Counter(void* context);

  Bindings endpoints;
  int in_use() { return endpoints.in_use("counter"); }

  sennit::Counter counts;

 private:
  using Count = std::atomic<std::uint64_t> sennit::Counter::*;

  template <Count count>
  std::uint64_t read();
  template <Count count>
  int add(std::uint64_t value);
  template <Count count>
  int set(std::uint64_t value);
  int wait(std::uint64_t threshold, int timeout);
};

}  // namespace sennit::provider
