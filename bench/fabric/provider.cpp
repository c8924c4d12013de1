#include "fabric/provider.hpp"

#include <cstring>
#include <new>
#include <string_view>

#include "fabric/error.hpp"

namespace bench {
namespace {

Info checked(fi_info* info) {
  if (info == nullptr) throw std::bad_alloc();
  return Info(info);
}

/// Asks for no more than the benchmark uses, because each further capability may cost a provider its
/// fastest path.
Info make_hints(const std::string& name, Case which) {
  Info hints = checked(fi_allocinfo());
  hints->caps = FI_TAGGED;
  if (is_one_sided(which)) hints->caps |= which == Case::fetch_add ? FI_ATOMIC : FI_RMA;
  if (which == Case::put) hints->tx_attr->op_flags = FI_DELIVERY_COMPLETE;
  hints->mode = FI_CONTEXT | FI_CONTEXT2;
  hints->ep_attr->type = FI_EP_RDM;
  hints->tx_attr->msg_order = FI_ORDER_SAS;
  hints->rx_attr->msg_order = FI_ORDER_SAS;
  hints->domain_attr->threading = FI_THREAD_DOMAIN;
  hints->domain_attr->control_progress = FI_PROGRESS_MANUAL;
  hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
  hints->domain_attr->mr_mode = FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT;
  hints->fabric_attr->prov_name = strdup(name.c_str());
  return hints;
}

/// Zero for another provider's answer; otherwise higher is better.
int suitability(const fi_info& info, const std::string& name) {
  const std::string_view answered = info.fabric_attr->prov_name;
  // The tcp of libfabric 1.17 has reliable datagrams only through a layer, as "tcp;ofi_rxm".
  const bool layered = answered.starts_with(name + ';');
  if (answered != name && !layered) return 0;
  const bool loopback = info.domain_attr->name != nullptr && std::string_view(info.domain_attr->name) == "lo";
  return 1 + (layered ? 0 : 1) + (loopback ? 2 : 0);
}

}  // namespace

Info find_provider(const std::string& name, Case which) {
  fi_info* first = nullptr;
  const int result = fi_getinfo(FI_VERSION(FI_MAJOR_VERSION, FI_MINOR_VERSION), nullptr, nullptr, 0,
                                make_hints(name, which).get(), &first);
  if (result != -FI_ENODATA) check_fabric(result, "fi_getinfo");
  const Info answers(first);

  const fi_info* best = nullptr;
  int best_suitability = 0;
  for (const fi_info* answer = first; answer != nullptr; answer = answer->next) {
    if (const int value = suitability(*answer, name); value > best_suitability) {
      best = answer;
      best_suitability = value;
    }
  }
  if (best == nullptr) {
    throw std::runtime_error("the provider \"" + name + "\" did not offer " + std::string(name_of(which)) +
                             " under libfabric " + library_version() +
                             ": check FI_PROVIDER_PATH and FI_PROVIDER, or set FI_LOG_LEVEL=info to see why");
  }
  return checked(fi_dupinfo(best));
}

std::string library_version() {
  return std::to_string(FI_MAJOR(fi_version())) + '.' + std::to_string(FI_MINOR(fi_version()));
}

}  // namespace bench
