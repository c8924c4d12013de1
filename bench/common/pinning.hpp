#pragma once

#include <array>
#include <cstddef>

namespace bench {

/// The first two cores that this process may use. Throws if it has only one.
std::array<std::size_t, 2> first_two_cores();

/// Confines every thread of this process to `core`.
void pin_to(std::size_t core);

}  // namespace bench
