#include "link/stream/path_search.hpp"

namespace sennit::detail::stream {

std::uint8_t best_transport(std::uint8_t links) {
  // An endpoint has ofi only if its user has named a provider, or its NIC needs one.
  if ((links & Contact::has_ofi) != 0) links = Contact::has_ofi;
  std::uint8_t best = 0;
  while (best < tcp_transport && (transport_kinds[best].bit & links) == 0) ++best;
  return best;
}

void PathSearch::begin_again(std::uint8_t transport, bool moved) {
  transport_ = lost_ = transport;
  untried_ = links_ & static_cast<std::uint8_t>(~transport_kinds[transport].bit);
  attempts_ = failed_probes_ = 0;
  if (moved) outage_ = {};
  // A path that passes its probe and then carries nothing is no path.
  stuck_ = !moved;
}

PathSearch::Step PathSearch::next(const Nics& nics, Duration timeout) {
  constexpr std::size_t most_failed_probes = 6;  // Each takes a second.
  const bool patient = lost_ != tcp_transport && outage_ < std::min<Duration>(timeout / 2, 15s);
  if (std::exchange(stuck_, false) && !patient && (untried_ != 0 || outage_ >= timeout))
    transport_ = tcp_transport;
  if (transport_ != tcp_transport && attempts_ < nics[transport_]->attempts() &&
      (attempts_ == 0 || transport_ == lost_ || failed_probes_ < most_failed_probes)) {
    ++attempts_;
    return Step::propose;
  }
  attempts_ = 0;
  if (patient) return Step::pause;
  transport_ = best_transport(untried_);
  if (transport_ != tcp_transport) {
    untried_ &= static_cast<std::uint8_t>(~transport_kinds[transport_].bit);
    attempts_ = 1;
    return Step::propose;
  }
  if (untried_ != 0) return Step::use_tcp;
  // Where nothing has been sent, it is the settings or the devices that do not agree.
  if (outage_ >= timeout || (lost_ == tcp_transport && failed_probes_ == 0)) return Step::give_up;
  untried_ = links_;
  return Step::pause;
}

}  // namespace sennit::detail::stream
