#pragma once

// Whether what the provider offers meets a request, and the answer if it does.

#include <rdma/fabric.h>

#include <cstdint>
#include <string>

namespace sennit::provider {

int get_info(std::uint32_t version, const char* node, const char* service, std::uint64_t flags,
             const fi_info* hints, fi_info** info);

/// The first hint that cannot be met, and why. Empty if all can. Modes are offers, so they always can.
std::string find_unmet(const fi_info& hints);

/// For the info that opens an endpoint, whose modes are no longer offers but what its user will rely on.
std::string find_unsupported_mode(const fi_info& info);

}  // namespace sennit::provider
