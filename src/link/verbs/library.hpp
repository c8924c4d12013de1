#pragma once

// libibverbs, which is loaded only on a host that has a device. Posting and polling are inline, and go
// through the device's own table.

#include <infiniband/verbs.h>

#include <memory>

#include "sennit/status.hpp"

namespace sennit::detail::verbs {

// clang-format off
#define SENNIT_VERBS(X)                                                                               \
  X(get_device_list) X(free_device_list) X(open_device) X(close_device) X(query_device) X(query_port) \
  X(alloc_pd) X(dealloc_pd) X(reg_mr_iova2) X(reg_dmabuf_mr) X(dereg_mr) X(query_qp) X(is_fork_initialized)               \
  X(create_comp_channel) X(destroy_comp_channel) X(get_cq_event) X(ack_cq_events)                     \
  X(create_cq) X(destroy_cq) X(wc_status_str) X(query_pkey)                                           \
  X(get_async_event) X(ack_async_event) X(event_type_str)                                             \
  X(create_srq) X(destroy_srq) X(create_qp) X(modify_qp) X(destroy_qp) X(create_ah) X(destroy_ah)
// clang-format on

struct Library {
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define SENNIT_DECLARE(name) decltype(&::ibv_##name) name = nullptr;
  SENNIT_VERBS(SENNIT_DECLARE)
#undef SENNIT_DECLARE
  decltype(&::_ibv_query_gid_ex) query_gid = nullptr;
  std::string failure;  ///< Blank if it has been loaded.
};

/// Loads it on the first call.
const Library& ibv();

struct Release {
  void operator()(ibv_device** list) const { ibv().free_device_list(list); }
  void operator()(ibv_context* context) const { ibv().close_device(context); }
  void operator()(ibv_pd* domain) const { ibv().dealloc_pd(domain); }
  void operator()(ibv_mr* region) const { ibv().dereg_mr(region); }
  void operator()(ibv_comp_channel* channel) const { ibv().destroy_comp_channel(channel); }
  void operator()(ibv_cq* queue) const { ibv().destroy_cq(queue); }
  void operator()(ibv_srq* queue) const { ibv().destroy_srq(queue); }
  void operator()(ibv_qp* pair) const { ibv().destroy_qp(pair); }
  void operator()(ibv_ah* handle) const { ibv().destroy_ah(handle); }
};
template <typename T>
using Owned = std::unique_ptr<T, Release>;

/// system_failure(), with the cure for a lack of lockable memory.
Status verbs_failure(std::string_view doing, int error = errno);

}  // namespace sennit::detail::verbs
