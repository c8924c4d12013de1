#pragma once

#include <array>
#include <cstddef>
#include <vector>

namespace bench {

/// The cores that this process may use.
std::vector<std::size_t> allowed_cores();

/// The first two of them. Throws if it has only one.
std::array<std::size_t, 2> first_two_cores();

/// Confines every thread of this process to `core`.
void pin_to(std::size_t core);

}  // namespace bench
