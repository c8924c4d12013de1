#pragma once

#include <rdma/fi_domain.h>

#include "provider.hpp"

namespace sennit::provider {

/// Opens the other objects. Like the fabric, it may close before they do.
class Domain final : public Object<Domain, fid_domain, FI_CLASS_DOMAIN> {
 public:
  Domain(std::uint32_t api_version, void* context);

  int bind(::fid* other, std::uint64_t flags);

 private:
  int open_av(fi_av_attr* attributes, fid_av** av, void* context);
  int open_cq(fi_cq_attr* attributes, fid_cq** cq, void* context);
  int open_counter(fi_cntr_attr* attributes, fid_cntr** counter, void* context);
  int open_endpoint(fi_info* info, fid_ep** endpoint, void* context);
  int open_endpoint_with(fi_info* info, fid_ep** endpoint, std::uint64_t flags, void* context);

  std::uint32_t api_version_;
};

}  // namespace sennit::provider
