#pragma once

#include <cstdint>

#include "measure/pages.hpp"

namespace bench {

/// Writes bytes that depend on `seed` and on their offset, so that misplaced data does not pass. None is
/// zero, so that an untouched buffer does not pass either.
void fill_payload(Bytes payload, std::uint64_t seed);

/// Throws unless `payload` holds what fill_payload() writes for `seed`.
void check_payload(ConstBytes payload, std::uint64_t seed);

}  // namespace bench
