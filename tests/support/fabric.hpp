#pragma once

#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_tagged.h>

#include <memory>

#include "support/data.hpp"

#include "../../faces/libfabric/libfabric1.hpp"

namespace sennit::test {

using Info = std::unique_ptr<fi_info, void (*)(fi_info*)>;
inline constexpr std::uint32_t api = FI_VERSION(1, 17);

/// Hints that name the provider and ask for `caps`.
Info hints_for(std::uint64_t caps);
/// Null if there is no answer.
Info answer_to(const fi_info& hints, std::uint32_t version = api);
/// Throws if `result` is an error.
void check(ssize_t result);

struct PortOptions {
  std::uint64_t caps = FI_MSG | FI_TAGGED | FI_DIRECTED_RECV;
  fi_cq_format format = FI_CQ_FORMAT_TAGGED;
  std::uint64_t bind_flags = 0;
  bool separate_queues = false;
  bool counters = false;
  std::size_t queue_size = 0;
};

/// An enabled endpoint, with all that it needs.
struct Port {
  explicit Port(const PortOptions& options = {});
  Port(Info chosen, const PortOptions& options);
  Port(const Port&) = delete;
  Port& operator=(const Port&) = delete;
  ~Port();

  fi_addr_t insert(const Port& other) const;
  /// The next entry of a TAGGED queue, error or not, while `other` makes progress too.
  fi_cq_err_entry next(const Port& other, fid_cq* queue = nullptr) const;

  Info info;
  fid_fabric* fabric = nullptr;
  fid_domain* domain = nullptr;
  fid_av* av = nullptr;
  fid_cq* cq = nullptr;  ///< For receives, and for sends unless they have their own.
  fid_cq* send_cq = nullptr;
  fid_cntr* sends = nullptr;
  fid_cntr* receives = nullptr;
  fid_cntr* remote_writes = nullptr;
  fid_ep* ep = nullptr;
};

/// Memory that peers may read and write.
struct Region {
  Region(const Port& port, MutableBytes memory, std::uint64_t key) {
    check(fi_mr_reg(port.domain, memory.data(), memory.size(), FI_REMOTE_READ | FI_REMOTE_WRITE, 0, key, 0,
                    &mr, nullptr));
  }
  Region(const Region&) = delete;
  Region& operator=(const Region&) = delete;
  ~Region() { fi_close(&mr->fid); }

  fid_mr* mr = nullptr;
};

}  // namespace sennit::test
