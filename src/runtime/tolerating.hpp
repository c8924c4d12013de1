#pragma once

#include <new>

namespace sennit::detail {

/// Swallows std::bad_alloc, which progress cannot report. The next call tries again.
template <typename Call>
void tolerating(Call call) {
  try {
    call();
  } catch (const std::bad_alloc&) {
    return;
  }
}

}  // namespace sennit::detail
