#include "fabric.hpp"

#include "completion/completion_queue.hpp"
#include "completion/counter.hpp"
#include "completion/event_queue.hpp"
#include "domain.hpp"
#include "info/info.hpp"

namespace sennit::provider {

namespace {

/// `error` is left alone unless the object is of this kind.
template <typename Kind>
void try_wait_on(fid* handle, std::optional<int>& error) {
  if (Kind* object = Kind::from(handle)) {
    const Hold hold(object->mutex());
    error = object->arm() ? 0 : -FI_EAGAIN;
  }
}

int try_wait(fid_fabric* /*fabric*/, fid** objects, int count) {
  for (fid* object : std::span(objects, static_cast<std::size_t>(std::max(count, 0)))) {
    std::optional<int> error;
    try_wait_on<CompletionQueue>(object, error);
    try_wait_on<Counter>(object, error);
    try_wait_on<EventQueue>(object, error);
    if (!error) return refuse(FI_EINVAL, "fi_trywait takes this provider's queues and counters");
    if (*error != 0) return *error;
  }
  return 0;
}

}  // namespace

int Fabric::open(fi_fabric_attr* attributes, fid_fabric** fabric, void* context) {
  *fabric = new (std::nothrow) Fabric(attributes->api_version, context);
  return *fabric != nullptr ? 0 : -FI_ENOMEM;
}

Fabric::Fabric(std::uint32_t version, void* context) : Object(context) {
  static fi_ops_fabric table{.size = sizeof table,
                             .domain = method<&Fabric::open_domain>,
                             .passive_ep = unsupported,
                             .eq_open = EventQueue::open,
                             .wait_open = unsupported,
                             .trywait = try_wait,
                             .domain2 = method<&Fabric::open_domain_with>};
  ops = &table;
  api_version = version;
}

int Fabric::open_domain(fi_info* info, fid_domain** domain, void* context) {
  return open_domain_with(info, domain, 0, context);
}

int Fabric::open_domain_with(fi_info* info, fid_domain** domain, std::uint64_t flags, void* context) {
  if (info == nullptr) return refuse(FI_EINVAL, "fi_domain needs the info that fi_getinfo returned");
  if (flags != 0) return refuse(FI_EBADFLAGS, "fi_domain2 supports no flags");
  if (const std::string unmet = find_unmet(*info); !unmet.empty())
    return refuse(FI_EINVAL, "fi_domain refused: {}", unmet);
  *domain = new Domain(api_version, *info, context);
  return 0;
}

}  // namespace sennit::provider
