#include "doctor/requests.hpp"

namespace cli {
namespace {

Hint capability(const std::string& name, std::uint64_t bits) {
  return {"caps " + name, [bits](fi_info& info) { info.caps |= bits; }};
}

template <typename Part, typename Field, typename Value>
Hint field(const char* name, Part* fi_info::*part, Field Part::*member, Value value) {
  return {name, [=](fi_info& info) { info.*part->*member = static_cast<Field>(value); }};
}

template <typename Field, typename Value>
Hint domain(const char* name, Field fi_domain_attr::*member, Value value) {
  return field(name, &fi_info::domain_attr, member, value);
}

Hint modes(const std::string& names, std::uint64_t bits) {
  return {"mode, which allows only " + names, [bits](fi_info& info) { info.mode = bits; }};
}

// libfabric 2 deprecates these names, and old clients still pass the values.
constexpr int kMrBasic = 1;
constexpr int kAvMap = 1;
constexpr std::uint64_t kLocalMr = 1ULL << 55;

std::map<std::string, Request> list_requests() {
  const Hint rdm = field("type FI_EP_RDM", &fi_info::ep_attr, &fi_ep_attr::type, FI_EP_RDM);
  const Hint msg = capability("FI_MSG", FI_MSG);
  const Hint tagged = capability("FI_TAGGED", FI_TAGGED);
  const Hint directed = capability("FI_DIRECTED_RECV", FI_DIRECTED_RECV);
  const Hint av_map = domain("av_type FI_AV_MAP", &fi_domain_attr::av_type, kAvMap);
  const Hint per_domain = domain("threading FI_THREAD_DOMAIN", &fi_domain_attr::threading, FI_THREAD_DOMAIN);
  const Hint managed = domain("resource_mgmt FI_RM_ENABLED", &fi_domain_attr::resource_mgmt, FI_RM_ENABLED);
  const Hint cq_data = domain("cq_data_size 4", &fi_domain_attr::cq_data_size, 4);
  const Hint ordered{"msg_order FI_ORDER_SAS",
                     [](fi_info& info) { info.tx_attr->msg_order = info.rx_attr->msg_order = FI_ORDER_SAS; }};
  const Request adios2{
      FI_VERSION(1, 5),
      {rdm, msg, capability("FI_RMA", FI_RMA),
       capability("in all directions",
                  FI_SEND | FI_RECV | FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE),
       modes("contexts, FI_LOCAL_MR, FI_MSG_PREFIX, FI_ASYNC_IOV and FI_RX_CQ_DATA",
             FI_CONTEXT | FI_CONTEXT2 | kLocalMr | FI_MSG_PREFIX | FI_ASYNC_IOV | FI_RX_CQ_DATA),
       domain("mr_mode FI_MR_BASIC", &fi_domain_attr::mr_mode, kMrBasic),
       domain("threading FI_THREAD_SAFE", &fi_domain_attr::threading, FI_THREAD_SAFE), av_map,
       domain("control_progress FI_PROGRESS_AUTO", &fi_domain_attr::control_progress, FI_PROGRESS_AUTO),
       domain("data_progress FI_PROGRESS_AUTO (of older releases)", &fi_domain_attr::data_progress,
              FI_PROGRESS_AUTO)}};
  const Request mpich{
      FI_VERSION(1, 17),
      {rdm, msg, tagged, directed, capability("FI_MULTI_RECV", FI_MULTI_RECV), per_domain, managed, cq_data,
       ordered,
       domain("data_progress FI_PROGRESS_MANUAL", &fi_domain_attr::data_progress, FI_PROGRESS_MANUAL),
       domain("av_type FI_AV_TABLE", &fi_domain_attr::av_type, FI_AV_TABLE),
       field("op_flags FI_DELIVERY_COMPLETE", &fi_info::tx_attr, &fi_tx_attr::op_flags, FI_DELIVERY_COMPLETE),
       modes("contexts, FI_ASYNC_IOV and FI_RX_CQ_DATA",
             FI_CONTEXT | FI_CONTEXT2 | FI_ASYNC_IOV | FI_RX_CQ_DATA)}};
  const Request openmpi{
      FI_VERSION(1, 5),
      {rdm, msg, tagged, directed, capability("FI_LOCAL_COMM", FI_LOCAL_COMM),
       capability("FI_REMOTE_COMM", FI_REMOTE_COMM), per_domain, managed, cq_data, ordered, av_map,
       modes("contexts", FI_CONTEXT | FI_CONTEXT2),
       domain("mr_mode, which allows only FI_MR_ALLOCATED", &fi_domain_attr::mr_mode, FI_MR_ALLOCATED)}};
  return {{"adios2", adios2}, {"mpich", mpich}, {"openmpi", openmpi}};
}

}  // namespace

const std::map<std::string, Request>& client_requests() {
  static const std::map<std::string, Request> requests = list_requests();
  return requests;
}

}  // namespace cli
