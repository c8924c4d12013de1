#pragma once

#include <shmemx.h>

#include <chrono>

#include "sennit/status.hpp"

namespace sennit::shmem {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// How a routine has gone.
struct [[nodiscard]] Outcome {
  int status = SHMEMX_OK;
  int pe = -1;           ///< The one that it concerns, if any.
  const char* why = "";  ///< A literal.

  explicit operator bool() const { return status == SHMEMX_OK; }
};

inline Outcome invalid(const char* why, int pe = -1) { return {SHMEMX_INVALID, pe, why}; }

inline bool is_departure(Errc code) {
  return code == Errc::peer_died || code == Errc::peer_closed || code == Errc::peer_unreachable ||
         code == Errc::protocol_error;
}
Outcome outcome_of(Errc code, int pe);

/// Says why, and ends the job.
[[noreturn, gnu::cold]] void fail(Outcome outcome, const char* routine);
/// For a routine that cannot return a status.
inline void must(Outcome outcome, const char* routine) {
  if (!outcome) [[unlikely]]
    fail(outcome, routine);
}

/// Logs the cause, which a status cannot carry.
[[gnu::cold]] void explain(Outcome outcome, const char* routine);
/// For one that can. A failed PE has been logged once already.
inline int report(Outcome outcome, const char* routine) {
  if (!outcome && outcome.status != SHMEMX_PE_FAILED && outcome.status != SHMEMX_TIMED_OUT) [[unlikely]]
    explain(outcome, routine);
  return outcome.status;
}

/// A size that is too large for anything, if the product overflows.
inline std::size_t bytes_in(std::size_t count, std::size_t width) {
  std::size_t size = 0;
  return __builtin_mul_overflow(count, width, &size) ? SIZE_MAX : size;
}

}  // namespace sennit::shmem
