#include "support/fabric.hpp"

namespace sennit::test {

Info hints_for(std::uint64_t caps) {
  // libfabric reads its path at the first call, which this is.
  [[maybe_unused]] static const bool ready = setenv("FI_PROVIDER_PATH", SENNIT_PROVIDER_DIR, 1) +
                                                 setenv("FI_PROVIDER", "sennit", 1) +
                                                 setenv("SENNIT_INTERFACES", "lo", 1) ==
                                             0;
  Info hints(fi_allocinfo(), fi_freeinfo);
  hints->caps = caps;
  hints->fabric_attr->prov_name = strdup("sennit");
  return hints;
}

Info answer_to(const fi_info& hints, std::uint32_t version) {
  fi_info* info = nullptr;
  const int result = fi_getinfo(version, nullptr, nullptr, 0, &hints, &info);
  if (result != -FI_ENODATA) check(result);
  return {result == 0 ? info : nullptr, fi_freeinfo};
}

void check(ssize_t result) {
  if (result < 0) throw std::runtime_error(fi_strerror(static_cast<int>(-result)));
}

Port::Port(const PortOptions& options) : Port(answer_to(*hints_for(options.caps)), options) {}

Port::Port(Info chosen, const PortOptions& options) : info(std::move(chosen)) {
  if (info == nullptr) throw std::runtime_error("fi_getinfo has no answer");
  check(fi_fabric(info->fabric_attr, &fabric, nullptr));
  check(fi_domain(fabric, info.get(), &domain, nullptr));
  check(fi_endpoint(domain, info.get(), &ep, nullptr));
  fi_av_attr table{};
  table.type = info->domain_attr->av_type;
  check(fi_av_open(domain, &table, &av, nullptr));
  check(fi_ep_bind(ep, &av->fid, 0));
  fi_cq_attr queue{};
  queue.size = options.queue_size;
  queue.format = options.format;
  queue.wait_obj = FI_WAIT_UNSPEC;
  check(fi_cq_open(domain, &queue, &cq, nullptr));
  if (options.separate_queues) check(fi_cq_open(domain, &queue, &send_cq, nullptr));
  check(fi_ep_bind(ep, &cq->fid, FI_RECV | options.bind_flags));
  check(fi_ep_bind(ep, &(send_cq != nullptr ? send_cq : cq)->fid, FI_TRANSMIT | options.bind_flags));
  if (options.counters) {
    fi_cntr_attr counter{};
    counter.wait_obj = FI_WAIT_UNSPEC;
    for (const auto& [slot, flag] :
         {std::pair(&sends, FI_SEND), {&receives, FI_RECV}, {&remote_writes, FI_REMOTE_WRITE}}) {
      check(fi_cntr_open(domain, &counter, slot, nullptr));
      check(fi_ep_bind(ep, &(*slot)->fid, flag));
    }
  }
  check(fi_enable(ep));
}

Port::~Port() {
  const auto close = [](auto* object) {
    if (object != nullptr) {
      EXPECT_EQ(fi_close(&object->fid), 0);
    }
  };
  close(ep);
  for (fid_cntr* counter : {sends, receives, remote_writes}) close(counter);
  for (fid_cq* queue : {cq, send_cq}) close(queue);
  close(av);
  close(domain);
  close(fabric);
}

fi_addr_t Port::insert(const Port& other) const {
  std::array<char, 64> name{};
  std::size_t size = name.size();
  check(fi_getname(&other.ep->fid, name.data(), &size));
  fi_addr_t index = FI_ADDR_NOTAVAIL;
  if (fi_av_insert(av, name.data(), 1, &index, 0, nullptr) != 1)
    throw std::runtime_error("fi_av_insert failed");
  return index;
}

fi_cq_err_entry Port::next(const Port& other, fid_cq* queue) const {
  if (queue == nullptr) queue = cq;
  fi_cq_err_entry entry{};
  for (const auto deadline = Clock::now() + patience; Clock::now() < deadline;) {
    const ssize_t result = fi_cq_read(queue, &entry, 1);
    if (result == 1 || (result == -FI_EAVAIL && fi_cq_readerr(queue, &entry, 0) == 1)) return entry;
    fi_cq_read(other.cq, nullptr, 0);
  }
  throw std::runtime_error("no completion came");
}

}  // namespace sennit::test
