#pragma once

#include <rdma/fi_endpoint.h>

#include "provider.hpp"

namespace sennit::provider {

/// A shared transmit context exists to spare a NIC's queues. Sennit's endpoints have none to share, so it is
/// a token. It may be closed before its endpoints, as Sandia OpenSHMEM does.
class SharedTransmit final : public Object<SharedTransmit, fid_stx, FI_CLASS_STX_CTX> {
 public:
  SharedTransmit(std::shared_ptr<Shared> domain, void* context) : Object(std::move(domain), context) {}
};

}  // namespace sennit::provider
