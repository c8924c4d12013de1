#include "sennit/status.hpp"

namespace sennit {

std::string_view v1::describe(Errc code) noexcept {
  switch (code) {
    case Errc::ok: return "success";
    case Errc::busy: return "the peer is not keeping up or completions are uncollected: poll, then try again";
    case Errc::truncated: return "the message was longer than the receive buffer";
    case Errc::cancelled: return "the operation was cancelled";
    case Errc::not_found: return "there is no such message or operation";
    case Errc::timed_out: return "the deadline passed";
    case Errc::peer_closed: return "the peer closed its endpoint";
    case Errc::peer_died: return "the peer's process ended or aborted, or nothing listens at its address";
    case Errc::peer_unreachable: return "the peer cannot be reached: SENNIT_LOG=info says what was tried";
    case Errc::invalid_argument: return "an argument is not valid";
    case Errc::too_large: return "a limit of size or count was passed";
    case Errc::no_resources: return "the system refused memory, a descriptor or a thread";
    case Errc::flooded:
      return "unwanted messages fill the memory allowed for them and block this receive: receive them "
             "sooner, or raise SENNIT_UNEXPECTED_LIMIT";
    case Errc::protocol_error: return "the peer broke Sennit's protocol";
    case Errc::bad_key: return "the peer has no region with that key, or has revoked it";
    case Errc::access_denied: return "the peer's region does not allow that kind of access";
    case Errc::out_of_bounds: return "the range is not all within the peer's region";
    case Errc::no_handler: return "the peer has no handler with that id";
    case Errc::handler_failed: return "the peer's handler threw an exception: see its log";
    case Errc::abandoned: return "the peer cancelled its side of the transfer";
    case Errc::after_failure: return "an earlier operation to the peer failed, so this one was not done";
    case Errc::mismatch: return "the members of the group posted collectives of different kinds or sizes";
    case Errc::closed: return "the endpoint is closed";
  }
  return "unknown status";
}

}  // namespace sennit
