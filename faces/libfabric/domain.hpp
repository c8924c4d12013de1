#pragma once

#include <rdma/fi_domain.h>

#include "provider.hpp"

namespace sennit::provider {

/// Opens the other objects. Like the fabric, it may close before they do.
class Domain final : public Object<Domain, fid_domain, FI_CLASS_DOMAIN> {
 public:
  Domain(std::uint32_t api_version, const fi_info& info, void* context);

  int bind(::fid* other, std::uint64_t flags);
  int control(int command, void* argument);

 private:
  int open_shared_transmit(fi_tx_attr* attributes, fid_stx** made, void* context);
  int open_av(fi_av_attr* attributes, fid_av** av, void* context);
  int open_cq(fi_cq_attr* attributes, fid_cq** cq, void* context);
  int open_counter(fi_cntr_attr* attributes, fid_cntr** counter, void* context);
  int open_endpoint(fi_info* info, fid_ep** endpoint, void* context);
  int open_endpoint_with(fi_info* info, fid_ep** endpoint, std::uint64_t flags, void* context);
  int open_scalable(fi_info* info, fid_ep** endpoint, void* context);
  int register_buffer(const void* buffer, std::size_t size, std::uint64_t access, std::uint64_t offset,
                      std::uint64_t key, std::uint64_t flags, fid_mr** region, void* context);
  int register_vector(const iovec* vector, std::size_t count, std::uint64_t access, std::uint64_t offset,
                      std::uint64_t key, std::uint64_t flags, fid_mr** region, void* context);
  int register_described(const fi_mr_attr* attributes, std::uint64_t flags, fid_mr** region);
};

}  // namespace sennit::provider
