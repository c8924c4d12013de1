#include "step.hpp"

namespace sennit::shmem {

Step& Step::send(int member, std::span<const Bytes> pieces) {
  const int pe = team_.pe_of(member);
  const SendOptions options{.context = &batch_, .quiet = true, .counter = &batch_.ended};
  if (outcome_)
    outcome_ = job_.post(batch_, pe,
                         [&] { return job_.endpoint.send(job_.pe(pe).peer, team_.tag, pieces, options); });
  return *this;
}

Step& Step::receive(int member, std::span<const MutableBytes> pieces) {
  const int pe = source_ = team_.pe_of(member);
  const ReceiveOptions options{.context = &batch_, .quiet = true, .counter = &batch_.ended};
  if (outcome_)
    outcome_ = job_.post(batch_, pe,
                         [&] { return job_.endpoint.receive(job_.pe(pe).peer, team_.tag, pieces, options); });
  return *this;
}

Outcome Step::finish() {
  while (outcome_ && !batch_.has_ended() && !job_.endpoint.wait(batch_.ended, batch_.posted, 10ms)) {
    job_.progress();
    outcome_ = job_.failures.within(team_);
    // While PEs are finalizing, one that goes is a failure only to whoever still waits for it.
    if (outcome_ && source_ >= 0 && team_.tag == farewell_tag) outcome_ = job_.failures.of(source_);
    if (!outcome_ && batch_.has_ended()) outcome_ = {};
  }
  if (outcome_) return job_.settle(batch_);
  abandon(job_, batch_);
  return outcome_;
}

void abandon(Job& job, Batch& batch) {
  while (job.endpoint.cancel(&batch, {.even_if_matched = true})) {
  }
  (void)job.settle(batch);
}

}  // namespace sennit::shmem
