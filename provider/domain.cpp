#include "domain.hpp"

#include "endpoint.hpp"
#include "event_queue.hpp"
#include "info.hpp"
#include "memory_region.hpp"

namespace sennit::provider {
namespace {

int check_wait(fi_wait_obj wait) {
  if (wait == FI_WAIT_NONE || wait == FI_WAIT_UNSPEC || wait == FI_WAIT_YIELD) return 0;
  return refuse(FI_ENOSYS, "wait_obj {} is not supported; use FI_WAIT_UNSPEC", static_cast<int>(wait));
}

}  // namespace

Domain::Domain(std::uint32_t api_version, void* context) : Object(context), api_version_(api_version) {
  static fi_ops_domain table{.size = sizeof table,
                             .av_open = method<&Domain::open_av>,
                             .cq_open = method<&Domain::open_cq>,
                             .endpoint = method<&Domain::open_endpoint>,
                             .scalable_ep = unsupported,
                             .cntr_open = method<&Domain::open_counter>,
                             .poll_open = unsupported,
                             .stx_ctx = unsupported,
                             .srx_ctx = unsupported,
                             .query_atomic = unsupported,
                             .query_collective = unsupported,
                             .endpoint2 = method<&Domain::open_endpoint_with>};
  ops = &table;
  mr = &MemoryRegion::registration;
}

int Domain::bind(::fid* other, std::uint64_t flags) {
  if (EventQueue::from(other) != nullptr && flags == 0) return 0;
  return refuse(FI_EINVAL, "only an event queue, with no flags, can be bound to a domain");
}

int Domain::open_av(fi_av_attr* attributes, fid_av** av, void* context) {
  if (attributes == nullptr) return refuse(FI_EINVAL, "fi_av_open needs attributes");
  if (attributes->name != nullptr)
    return refuse(FI_ENOSYS, "named (shared) address vectors are not supported");
  if (const std::uint64_t flags = attributes->flags & ~FI_SYMMETRIC) {
    return refuse(FI_ENOSYS, "fi_av_open does not support the flags {:#x}", flags);
  }
  if (attributes->type == FI_AV_UNSPEC) attributes->type = FI_AV_TABLE;
  *av = new AddressVector(context);
  return 0;
}

int Domain::open_cq(fi_cq_attr* attributes, fid_cq** cq, void* context) {
  if (attributes == nullptr) return refuse(FI_EINVAL, "fi_cq_open needs attributes");
  if (attributes->format > FI_CQ_FORMAT_TAGGED) {
    return refuse(FI_ENOSYS, "CQ format {} is not supported", static_cast<int>(attributes->format));
  }
  if (const int error = check_wait(attributes->wait_obj)) return error;
  if (attributes->format == FI_CQ_FORMAT_UNSPEC) attributes->format = FI_CQ_FORMAT_CONTEXT;
  *cq = new CompletionQueue(attributes->format, api_version_, context);
  return 0;
}

int Domain::open_counter(fi_cntr_attr* attributes, fid_cntr** counter, void* context) {
  if (attributes != nullptr) {
    if (attributes->events != FI_CNTR_EVENTS_COMP)
      return refuse(FI_ENOSYS, "counters count only completions");
    if (const int error = check_wait(attributes->wait_obj)) return error;
  }
  *counter = new Counter(context);
  return 0;
}

int Domain::open_endpoint(fi_info* info, fid_ep** endpoint, void* context) {
  return open_endpoint_with(info, endpoint, 0, context);
}

int Domain::open_endpoint_with(fi_info* info, fid_ep** endpoint, std::uint64_t flags, void* context) {
  if (info == nullptr) return refuse(FI_EINVAL, "fi_endpoint needs the info that fi_getinfo returned");
  if (flags != 0) return refuse(FI_EBADFLAGS, "fi_endpoint2 supports no flags");
  for (const std::string& why : {find_unmet(*info), find_unsupported_mode(*info)}) {
    if (!why.empty()) return refuse(FI_EINVAL, "fi_endpoint refused: {}", why);
  }
  Result<sennit::Endpoint> opened = sennit::Endpoint::open();
  if (!opened)
    return refuse(error_of(opened.status().code()), "fi_endpoint failed: {}", opened.status().message());
  *endpoint = new Endpoint(std::move(*opened), *info, context);
  return 0;
}

}  // namespace sennit::provider
