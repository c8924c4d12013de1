#pragma once

#include <ucp/api/ucp.h>

#include <memory>

#include "measure/transport.hpp"
#include "measure/work.hpp"

namespace bench {

[[noreturn, gnu::cold]] void throw_ucx_error(ucs_status_t status, const char* call);

inline void check_ucx(ucs_status_t status, const char* call) {
  if (status != UCS_OK) throw_ucx_error(status, call);
}

/// A Transport over UCP's tag API. The timed calls are inline so that the benchmark adds little.
class UcxWorker {
 public:
  class Window;

  /// Both processes construct one at the same point, and trade addresses over `control`.
  UcxWorker(Case which, const Control& control);

  void send(ConstBytes message, std::uint64_t tag = kTag) {
    track(ucp_tag_send_nbx(peer_, message.data(), message.size(), tag, &sending_), "ucp_tag_send_nbx");
  }

  void receive(Bytes buffer, std::uint64_t tag = kTag) {
    track(ucp_tag_recv_nbx(worker_.get(), buffer.data(), buffer.size(), tag, ~kIgnore, &receiving_),
          "ucp_tag_recv_nbx");
  }

  void finish() {
    while (pending_ > 0) poll();
    check_ucx(failure_, "an operation failed");
  }

  void poll() { ucp_worker_progress(worker_.get()); }

 private:
  /// A null request has ended already, and gets no callback.
  void track(ucs_status_ptr_t request, const char* call) {
    if (request == nullptr) return;
    if (UCS_PTR_IS_ERR(request)) throw_ucx_error(UCS_PTR_STATUS(request), call);
    ++pending_;
  }

  static void on_end(void* request, ucs_status_t status, void* self);
  /// For an operation that ends in on_end().
  ucp_request_param_t tracked();
  void open(Case which);
  void connect(const Control& control);

  std::unique_ptr<ucp_context, decltype(&ucp_cleanup)> context_{nullptr, ucp_cleanup};
  std::unique_ptr<ucp_worker, decltype(&ucp_worker_destroy)> worker_{nullptr, ucp_worker_destroy};
  ucp_ep_h peer_ = nullptr;  // The worker owns it.
  ucp_request_param_t sending_ = tracked();
  ucp_request_param_t receiving_ = tracked();
  std::ptrdiff_t pending_ = 0;
  ucs_status_t failure_ = UCS_OK;
};

}  // namespace bench
