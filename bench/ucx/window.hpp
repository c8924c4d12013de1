#pragma once

#include <functional>

#include "ucx/worker.hpp"

namespace bench {

/// See OneSided.
class UcxWorker::Window {
 public:
  Window(UcxWorker& owner, Bytes memory, const Control& control);

  void put(ConstBytes bytes) {
    owner_.track(ucp_put_nbx(owner_.peer_, bytes.data(), bytes.size(), address_, key_.get(), &plain_),
                 "ucp_put_nbx");
    // A put's own completion says only that its buffer is free.
    complete(ucp_ep_flush_nbx(owner_.peer_, &plain_), "ucp_ep_flush_nbx");
  }

  void get(Bytes buffer) {
    complete(ucp_get_nbx(owner_.peer_, buffer.data(), buffer.size(), address_, key_.get(), &plain_),
             "ucp_get_nbx");
  }

  std::uint64_t fetch_add(std::uint64_t addend) {
    complete(ucp_atomic_op_nbx(owner_.peer_, UCP_ATOMIC_OP_ADD, &addend, 1, address_, key_.get(), &fetching_),
             "ucp_atomic_op_nbx");
    return old_;
  }

 private:
  void complete(ucs_status_ptr_t request, const char* call) {
    owner_.track(request, call);
    owner_.finish();
  }

  UcxWorker& owner_;
  ucp_request_param_t plain_;
  ucp_request_param_t fetching_;
  std::unique_ptr<ucp_mem, std::function<void(ucp_mem_h)>> region_;
  std::unique_ptr<ucp_rkey, decltype(&ucp_rkey_destroy)> key_{nullptr, ucp_rkey_destroy};
  std::uint64_t address_;
  std::uint64_t old_ = 0;
};

}  // namespace bench
