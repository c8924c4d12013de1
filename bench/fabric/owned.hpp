#pragma once

#include <rdma/fabric.h>

#include <memory>

#include "fabric/error.hpp"

namespace bench {

struct Close {
  void operator()(auto* object) const { fi_close(&object->fid); }
};
template <typename Object>
using Owned = std::unique_ptr<Object, Close>;

/// Calls a libfabric function that returns a new object through a pointer, and hands that to `owner`.
template <typename Object>
void create(Owned<Object>& owner, const char* call, const auto& function) {
  Object* object = nullptr;
  check_fabric(function(&object), call);
  owner.reset(object);
}

}  // namespace bench
