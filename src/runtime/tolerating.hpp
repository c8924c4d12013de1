#pragma once

#include <new>

namespace sennit::detail {

/// For progress, which has no one to tell. What could not be allocated is tried again by the next call.
template <typename Call>
void tolerating(Call call) {
  try {
    call();
  } catch (const std::bad_alloc&) {
    return;
  }
}

}  // namespace sennit::detail
