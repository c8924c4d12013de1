#include "fabric/endpoint.hpp"

#include <rdma/fi_cm.h>

namespace bench {
FabricEndpoint::FabricEndpoint(fi_info& info, std::size_t most_pending, std::size_t most_peers)
    : contexts_(most_pending), inject_size_(info.tx_attr->inject_size), mr_mode_(info.domain_attr->mr_mode) {
  fi_av_attr table{};
  table.type = FI_AV_TABLE;
  table.count = most_peers + 1;
  fi_cq_attr queue{};
  queue.format = FI_CQ_FORMAT_TAGGED;
  queue.wait_obj = FI_WAIT_NONE;

  create(fabric_, "fi_fabric", [&](auto out) { return fi_fabric(info.fabric_attr, out, nullptr); });
  create(domain_, "fi_domain", [&](auto out) { return fi_domain(fabric_.get(), &info, out, nullptr); });
  create(addresses_, "fi_av_open", [&](auto out) { return fi_av_open(domain_.get(), &table, out, nullptr); });
  create(queue_, "fi_cq_open", [&](auto out) { return fi_cq_open(domain_.get(), &queue, out, nullptr); });
  create(endpoint_, "fi_endpoint", [&](auto out) { return fi_endpoint(domain_.get(), &info, out, nullptr); });
  check_fabric(fi_ep_bind(endpoint_.get(), &addresses_->fid, 0), "fi_ep_bind");
  check_fabric(fi_ep_bind(endpoint_.get(), &queue_->fid, FI_TRANSMIT | FI_RECV), "fi_ep_bind");
  check_fabric(fi_enable(endpoint_.get()), "fi_enable");
}

void FabricEndpoint::connect(const Control& control) {
  std::array<std::byte, 256> name{};
  std::size_t size = name.size();
  check_fabric(fi_getname(&endpoint_->fid, name.data(), &size), "fi_getname");
  const std::vector<std::byte> theirs = control.exchange(ConstBytes(name).first(size));
  const int inserted = fi_av_insert(addresses_.get(), theirs.data(), 1, &peer_, 0, nullptr);
  check_fabric(inserted, "fi_av_insert");
  if (inserted != 1) throw std::runtime_error("fi_av_insert refused the other process's address");
  // Neither sends before both know their peer, which is the easy case for every provider.
  control.barrier();
}

void FabricEndpoint::throw_queue_error(ssize_t result) const {
  if (result > 0)
    throw std::runtime_error("the provider reported more completions than there were operations");
  if (result != -FI_EAVAIL) throw_fabric_error(result, "fi_cq_read");
  fi_cq_err_entry entry{};
  check_fabric(fi_cq_readerr(queue_.get(), &entry, 0), "fi_cq_readerr");
  throw_fabric_error(-entry.err, (entry.flags & FI_RECV) != 0 ? "a receive failed"
                                                              : "a send or a one-sided operation failed");
}

}  // namespace bench
