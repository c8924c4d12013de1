// How an rc path goes on after its NIC has given up: each end drains its queue pair, makes another, and
// sends again what the other has not received.
//
// The control channel keeps order, and each end says `resume` and then `ready` once for each new pair.
// Neither posts before the other is ready, so an end cannot fail again while the other is a pair behind.

#include "link/verbs/rc/rc_path.hpp"

namespace sennit::detail::verbs {

void RcPath::on_failure(ibv_wc_status status) {
  if (phase_ == Phase::draining) return;
  const bool passing =
      status == IBV_WC_RETRY_EXC_ERR || status == IBV_WC_RESP_TIMEOUT_ERR || status == IBV_WC_WR_FLUSH_ERR;
  // A path that has never carried anything is left at once for the next link.
  if (!passing || (confirmed_ == 0 && receives_ == 0))
    return fail(Errc::peer_unreachable, ibv().wc_status_str(status));
  transport_.log.info("rc is replacing a queue pair: {}", ibv().wc_status_str(status));
  start_draining();
}

void RcPath::start_draining() {
  queue_->pair->flush();
  phase_ = Phase::draining;
  next_step_ = SystemClock().now() + RcTransport::flushing;
  emptied_.reset();
  owner_.schedule();
}

void RcPath::on_resume(const ResumeMessage& message) {
  if (!health() || !connected_) return;
  peer_ready_ = message.ready != 0;
  if (peer_ready_) {
    if (phase_ == Phase::connected) send_again();
  } else {
    if (phase_ == Phase::open) start_draining();
    theirs_ = message;
  }
  owner_.schedule();
}

Time RcPath::advance_resume() {
  const Time now = SystemClock().now();
  if (!health() || phase_ == Phase::connected) return never;
  if (now < next_step_) return next_step_;
  if (phase_ == Phase::draining) {
    // What the NIC has acknowledged must be counted as received, so all its completions are taken first.
    if (!emptied_) emptied_ = transport_.times_emptied();
    if (emptied_ == transport_.times_emptied()) return now + 1ms;
    if (const Status replaced = replace_pair(); !replaced) {
      fail(Errc::peer_unreachable, std::string(replaced.message()));
      return never;
    }
  }
  if (!theirs_) return never;
  // There is no route while the port is down. The stream says how long that may last.
  if (now < transport_.next_connect) return transport_.next_connect;
  if (!queue_->pair->connect(theirs_->address)) {
    // On RoCE the kernel may have waited a second for the peer's MAC address, while no other peer was served.
    const Time after = SystemClock().now();
    transport_.next_connect = after + 4 * (after - now);
    return next_step_ = std::max(after + 250ms, transport_.next_connect + (after - now));
  }
  if (!settle_sends(std::exchange(theirs_, {})->receives)) {
    fail(Errc::peer_unreachable, "its NIC has lost a packet that it acknowledged");
    return never;
  }
  phase_ = Phase::connected;
  owner_.send_control(bytes_of(ResumeMessage{.ready = 1}));
  if (!peer_ready_) return never;
  send_again();
  return now;  // The stream may have more to write.
}

Status RcPath::replace_pair() {
  Result<std::unique_ptr<RcPair>> pair = RcPair::create(transport_, this, RcTransport::send_depth, true);
  if (!pair) return pair.status();
  if ((*pair)->most_inline() < queue_->pair->most_inline())
    return {Errc::no_resources, "a new queue pair takes less inline data than the old one"};
  queue_->pair = std::move(*pair);
  phase_ = Phase::replaced;
  owner_.send_control(bytes_of(ResumeMessage{.receives = receives_, .address = queue_->pair->address()}));
  return {};
}

/// Completes the work requests that the peer has had. False unless it has had all that had completed.
bool RcPath::settle_sends(std::uint64_t received) {
  if (received < sends_completed_ || received > sends_) return false;
  std::uint64_t end = completed_;
  while (end < posted_ && slot(end).sends <= received) ++end;
  if (end > completed_) complete(end);
  return true;
}

}  // namespace sennit::detail::verbs
