#include "outcome.hpp"

#include <fmt/format.h>

#include "job.hpp"

namespace sennit::shmem {
namespace {

std::string sentence(Outcome outcome, const char* routine) {
  const std::string where = running != nullptr ? fmt::format("{} on PE {}", routine, running->me) : routine;
  if (outcome.status == SHMEMX_PE_FAILED)
    return fmt::format("{} cannot go on: PE {} {}", where, outcome.pe, outcome.why);
  return fmt::format("{}: {}{}", where, outcome.why,
                     outcome.pe != -1 ? fmt::format(" (PE {})", outcome.pe) : "");
}

}  // namespace

Outcome outcome_of(Errc code, int pe) {
  switch (code) {
    case Errc::ok: return {};
    case Errc::peer_died: return {SHMEMX_PE_FAILED, pe, "has died"};
    case Errc::peer_closed: return {SHMEMX_PE_FAILED, pe, "has exited without shmem_finalize"};
    case Errc::peer_unreachable: return {SHMEMX_PE_FAILED, pe, "cannot be reached"};
    case Errc::protocol_error: return {SHMEMX_PE_FAILED, pe, "has broken the protocol"};
    case Errc::abandoned: return {SHMEMX_PE_FAILED, -1, "has failed"};
    case Errc::mismatch:
      return invalid("the PEs have called different collectives, or passed different sizes", pe);
    case Errc::invalid_argument: return invalid("the arguments do not suit each other", pe);
    case Errc::bad_key:
    case Errc::out_of_bounds: return invalid("the target has no such symmetric object", pe);
    default: return {SHMEMX_NO_RESOURCES, pe, describe(code).data()};
  }
}

void explain(Outcome outcome, const char* routine) { log(LogLevel::warn, sentence(outcome, routine)); }

void fail(Outcome outcome, const char* routine) {
  // Once the job is ending, other PEs are expected to go.
  if (running == nullptr || !running->ending.is_announced())
    log(LogLevel::error, sentence(outcome, routine) + ". The job ends here");
  if (running != nullptr) running->ending.abort(EXIT_FAILURE);
  hand_over_output();
  std::_Exit(EXIT_FAILURE);
}

}  // namespace sennit::shmem

const char* shmemx_status_string(int status) {
  switch (status) {
    case SHMEMX_OK: return "success";
    case SHMEMX_PE_FAILED: return "a PE has failed";
    case SHMEMX_TIMED_OUT: return "the deadline passed";
    case SHMEMX_INVALID: return "an argument is not valid";
    case SHMEMX_NO_RESOURCES: return "the system or CUDA refused a resource";
    case SHMEMX_STOPPED: return "calls from the device have been stopped";
    default: return "not a status";
  }
}
