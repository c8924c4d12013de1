#pragma once

// The traffic patterns are written once, so that every library and every limit does the same work.

#include <stdexcept>
#include <string>

#include "measure/patterns/exchange.hpp"
#include "measure/patterns/one_sided.hpp"
#include "measure/patterns/one_way.hpp"
#include "measure/patterns/overlap.hpp"
#include "measure/patterns/reverse.hpp"

namespace bench {

template <Transport T>
Measurement run_pattern(T& transport, const Side& side, const Work& work) {
  const Case which = work.which;
  if (which == Case::latency || which == Case::rate || which == Case::bandwidth) {
    return measure_one_way(transport, side, work);
  }
  if constexpr (Matching<T> || Duplex<T>) {
    if (which == Case::exchange) return measure_exchange(transport, side, work);
  }
  if constexpr (Matching<T>) {
    if (which == Case::reverse) return measure_reverse(transport, side, work);
    if (which == Case::overlap) return measure_overlap(transport, side, work);
  }
  if constexpr (OneSided<T>) {
    if (is_one_sided(which)) return measure_one_sided(transport, side, work);
  }
  throw std::runtime_error("this transport cannot do " + std::string(name_of(which)));
}

/// Both processes call this, and it returns only if both found their payloads intact.
template <Transport T>
Measurement measure(T& transport, const Side& side, const Work& work) {
  // Connecting may take as long as the whole warm-up, so it comes first.
  greet(transport, side);
  const Measurement result = run_pattern(transport, side, work);
  side.control.barrier([&] { transport.poll(); });
  return result;
}

}  // namespace bench
