#pragma once

#include <rdma/fi_atomic.h>
#include <rdma/fi_rma.h>

#include "fabric/endpoint.hpp"

namespace bench {

/// See OneSided.
class FabricEndpoint::Window {
 public:
  Window(FabricEndpoint& owner, Bytes memory, const Control& control);

  void put(ConstBytes bytes) {
    complete("fi_write", [&](void* context) {
      return fi_write(endpoint_, bytes.data(), bytes.size(), nullptr, owner_.peer_, address_, key_, context);
    });
  }

  void get(Bytes buffer) {
    complete("fi_read", [&](void* context) {
      return fi_read(endpoint_, buffer.data(), buffer.size(), nullptr, owner_.peer_, address_, key_, context);
    });
  }

  std::uint64_t fetch_add(std::uint64_t addend) {
    std::uint64_t old = 0;
    complete("fi_fetch_atomic", [&](void* context) {
      return fi_fetch_atomic(endpoint_, &addend, 1, nullptr, &old, nullptr, owner_.peer_, address_, key_,
                             FI_UINT64, FI_SUM, context);
    });
    return old;
  }

 private:
  void complete(const char* call, const auto& post) {
    owner_.start(call, post);
    owner_.finish();
  }

  FabricEndpoint& owner_;
  fid_ep* endpoint_;
  Owned<fid_mr> region_;
  std::uint64_t address_ = 0;
  std::uint64_t key_ = 0;
};

}  // namespace bench
