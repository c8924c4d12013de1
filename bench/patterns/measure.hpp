#pragma once

// The traffic patterns are written once, so that every library and every limit does the same work.

#include <stdexcept>
#include <string>

#include "patterns/exchange.hpp"
#include "patterns/one_sided.hpp"
#include "patterns/one_way.hpp"
#include "patterns/overlap.hpp"
#include "patterns/reverse.hpp"

namespace bench {

template <Transport T>
Measurement run_pattern(T& transport, const Side& side, const Work& work) {
  switch (work.which) {
    case Case::latency:
    case Case::rate:
    case Case::bandwidth: return measure_one_way(transport, side, work);
    case Case::exchange:
      if constexpr (Matching<T> || Duplex<T>) return measure_exchange(transport, side, work);
      break;
    case Case::reverse:
      if constexpr (Matching<T>) return measure_reverse(transport, side, work);
      break;
    case Case::overlap:
      if constexpr (Matching<T>) return measure_overlap(transport, side, work);
      break;
    case Case::put:
    case Case::get:
    case Case::fetch_add:
      if constexpr (OneSided<T>) return measure_one_sided(transport, side, work);
      break;
  }
  throw std::runtime_error("this transport cannot do " + std::string(name_of(work.which)));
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
