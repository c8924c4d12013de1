#include "ucx/worker.hpp"

#include <stdexcept>
#include <string>

namespace bench {

void throw_ucx_error(ucs_status_t status, const char* call) {
  throw std::runtime_error(std::string(call) + ": " + ucs_status_string(status));
}

UcxWorker::UcxWorker(Case which, const Control& control) {
  receiving_.cb.recv = [](void* request, ucs_status_t status, const ucp_tag_recv_info_t*, void* self) {
    on_end(request, status, self);
  };
  // The hint with which UCX picks its protocols for throughput.
  if (which == Case::rate || which == Case::bandwidth || which == Case::exchange) {
    sending_.op_attr_mask |= UCP_OP_ATTR_FLAG_MULTI_SEND;
  }
  open(which);
  connect(control);
}

void UcxWorker::on_end(void* request, ucs_status_t status, void* self) {
  auto& worker = *static_cast<UcxWorker*>(self);
  if (status != UCS_OK) worker.failure_ = status;
  --worker.pending_;
  ucp_request_free(request);
}

ucp_request_param_t UcxWorker::tracked() {
  ucp_request_param_t parameters{};
  parameters.op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA;
  parameters.cb.send = on_end;
  parameters.user_data = this;
  return parameters;
}

void UcxWorker::open(Case which) {
  // Each further feature may add transports to poll.
  ucp_params_t wanted{};
  wanted.field_mask = UCP_PARAM_FIELD_FEATURES;
  wanted.features = UCP_FEATURE_TAG;
  if (is_one_sided(which)) wanted.features |= which == Case::fetch_add ? UCP_FEATURE_AMO64 : UCP_FEATURE_RMA;
  ucp_context_h context = nullptr;
  check_ucx(ucp_init(&wanted, nullptr, &context), "ucp_init");
  context_.reset(context);

  ucp_worker_params_t threads{};
  threads.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE;
  threads.thread_mode = UCS_THREAD_MODE_SINGLE;
  ucp_worker_h worker = nullptr;
  check_ucx(ucp_worker_create(context, &threads, &worker), "ucp_worker_create");
  worker_.reset(worker);
}

void UcxWorker::connect(const Control& control) {
  ucp_worker_attr_t mine{};
  mine.field_mask = UCP_WORKER_ATTR_FIELD_ADDRESS;
  check_ucx(ucp_worker_query(worker_.get(), &mine), "ucp_worker_query");
  const std::vector<std::byte> theirs =
      control.exchange(ConstBytes(reinterpret_cast<const std::byte*>(mine.address), mine.address_length));
  ucp_worker_release_address(worker_.get(), mine.address);

  ucp_ep_params_t remote{};
  remote.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS;
  remote.address = reinterpret_cast<const ucp_address_t*>(theirs.data());
  check_ucx(ucp_ep_create(worker_.get(), &remote, &peer_), "ucp_ep_create");
  control.barrier([&] { poll(); });
}

}  // namespace bench
