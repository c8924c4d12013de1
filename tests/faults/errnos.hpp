#pragma once

#include <string_view>
#include <vector>

namespace sennit::test {

/// The ways in which a call can fail. Throws if it is not known.
const std::vector<int>& errnos_of(std::string_view call);

/// Whether a call that fails so must lose nothing, as it may succeed when it is made again.
bool is_transient(std::string_view call, int error);

}  // namespace sennit::test
