#pragma once

#include <string_view>

namespace sennit::detail {

/// Tells `sennit run`, whose abstract socket has that name, that the program uses Sennit. It does nothing if
/// the name is blank or nobody listens, as on another host.
void tell_witness(std::string_view name) noexcept;

}  // namespace sennit::detail
