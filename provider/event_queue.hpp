#pragma once

#include <rdma/fi_eq.h>

#include "provider.hpp"

namespace sennit::provider {

/// Programs open one as a matter of course. Every control call here is synchronous, so it stays empty.
class EventQueue final : public Object<EventQueue, fid_eq, FI_CLASS_EQ> {
 public:
  static int open(fid_fabric* fabric, fi_eq_attr* attributes, fid_eq** queue, void* context);

 private:
  explicit EventQueue(void* context);
};

}  // namespace sennit::provider
