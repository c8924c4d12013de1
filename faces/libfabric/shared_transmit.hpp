#pragma once

#include <rdma/fi_endpoint.h>

#include "bindings.hpp"

namespace sennit::provider {

/// A shared transmit context exists to spare a NIC's queues. Sennit's endpoints have none to share, so it is
/// a token.
class SharedTransmit final : public Object<SharedTransmit, fid_stx, FI_CLASS_STX_CTX> {
 public:
  SharedTransmit(std::shared_ptr<Shared> domain, void* context) : Object(std::move(domain), context) {}

  Bindings endpoints;
  int in_use() { return endpoints.in_use("shared transmit context"); }
};

}  // namespace sennit::provider
