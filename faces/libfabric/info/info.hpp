#pragma once

// Whether the provider can meet a request, and the answer if it can.

#include <rdma/fabric.h>

#include <cstdint>
#include <string>

namespace sennit::provider {

int get_info(std::uint32_t version, const char* node, const char* service, std::uint64_t flags,
             const fi_info* hints, fi_info** info);

/// The first hint that cannot be met, and why. Empty if all can. Modes only permit, so they always can.
std::string find_unmet(const fi_info& hints);

/// For the info that opens an endpoint, whose modes are no longer permissions but what its user will rely on.
std::string find_unsupported_mode(const fi_info& info);

}  // namespace sennit::provider
