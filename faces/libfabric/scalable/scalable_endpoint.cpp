#include "scalable/scalable_endpoint.hpp"

#include <rdma/fi_cm.h>

#include "operations/unsupported_ops.hpp"

namespace sennit::provider {

ScalableEndpoint::ScalableEndpoint(std::shared_ptr<Shared> domain,
                                   std::vector<std::unique_ptr<Endpoint>> contexts, void* context)
    : Object(std::move(domain), context), name_(contexts[0]->core().address()) {
  static fi_ops_ep general = [] {
    auto slots = all_unsupported<fi_ops_ep>();
    slots.getopt = method<&ScalableEndpoint::get_option>;
    slots.setopt = method<&ScalableEndpoint::set_option>;
    slots.tx_ctx = method<&ScalableEndpoint::open_context<fi_tx_attr>>;
    slots.rx_ctx = method<&ScalableEndpoint::open_context<fi_rx_attr>>;
    return slots;
  }();
  static fi_ops_cm naming = [] {
    auto slots = all_unsupported<fi_ops_cm>();
    slots.getname = method<&ScalableEndpoint::get_name>;
    return slots;
  }();
  ops = &general;
  cm = &naming;
  unused_.reserve(contexts.size());
  for (const auto& each : contexts) slots_.push_back(each->slot_ = std::make_shared<Endpoint*>(each.get()));
  for (auto& each : contexts)
    (void)each.release();  // NOLINT(bugprone-unused-return-value): the slots own them.
}

ScalableEndpoint::~ScalableEndpoint() {
  for (const auto& slot : slots_) delete *slot;
  for (const Endpoint* each : unused_) delete each;
}

std::vector<Endpoint*> ScalableEndpoint::contexts() const {
  std::vector<Endpoint*> all;
  for (const auto& slot : slots_) {
    if (*slot != nullptr) all.push_back(*slot);
  }
  return all;
}

int ScalableEndpoint::publish() {
  std::vector<Address> addresses;
  for (Endpoint* each : contexts()) addresses.push_back(each->core().address());
  Endpoint& first = **slots_[0];
  return first.directory_.publish(first.core(), addresses);
}

int ScalableEndpoint::bind(::fid* other, std::uint64_t flags) {
  for (Endpoint* each : contexts()) {
    if (const int error = each->bind(other, flags)) return error;
  }
  return 0;
}

template <typename Attributes>
int ScalableEndpoint::open_context(int index, Attributes* attributes, fid_ep** made, void* context) {
  if (index < 0 || std::cmp_greater_equal(index, slots_.size()))
    return refuse(FI_EINVAL, "the scalable endpoint has {} contexts, and no number {}", slots_.size(), index);
  Endpoint* it = *slots_[static_cast<std::size_t>(index)];
  if (it == nullptr)
    return refuse(FI_EOPBADSTATE, "context {} has been closed, and cannot be opened again", index);
  if (attributes != nullptr)
    (std::is_same_v<Attributes, fi_tx_attr> ? it->sending_ : it->receiving_).default_flags =
        attributes->op_flags;
  it->note_plain_calls();
  if (context != nullptr) it->fid.context = context;
  ++it->handles_;
  *made = it;
  return 0;
}

int ScalableEndpoint::get_name(void* address, std::size_t* size) {
  return copy_address(name_, address, size) ? 0 : -FI_ETOOSMALL;
}

int ScalableEndpoint::get_option(int level, int option, void* value, std::size_t* size) {
  const std::vector<Endpoint*> all = contexts();
  return all.empty() ? -FI_EOPBADSTATE : all[0]->get_option(level, option, value, size);
}

int ScalableEndpoint::set_option(int level, int option, const void* value, std::size_t size) {
  for (Endpoint* each : contexts()) {
    if (const int error = each->set_option(level, option, value, size)) return error;
  }
  return 0;
}

int ScalableEndpoint::in_use() {
  return std::ranges::any_of(slots_,
                             [](const auto& slot) { return *slot != nullptr && (*slot)->handles_ > 0; })
             ? refuse(FI_EBUSY, "close a scalable endpoint's contexts before it")
             : 0;
}

void ScalableEndpoint::detach() {
  for (const auto& slot : slots_) {
    if (*slot != nullptr) unused_.emplace_back(*slot)->detach();
  }
}

int ScalableEndpoint::finish() {
  for (Endpoint* each : unused_) each->finish();
  return 0;
}

}  // namespace sennit::provider
