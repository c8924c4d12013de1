#include "collective/step.hpp"

namespace sennit::shmem {

Step& Step::send(int member, std::span<const Bytes> pieces) {
  const int pe = team_.pe_of(member);
  const auto options = batch_.options<SendOptions>();
  if (outcome_)
    outcome_ = job_.post(batch_, pe,
                         [&] { return job_.endpoint.send(job_.pe(pe).peer, team_.tag, pieces, options); });
  return *this;
}

Step& Step::receive(int member, std::span<const MutableBytes> pieces) {
  const int pe = source_ = team_.pe_of(member);
  const auto options = batch_.options<ReceiveOptions>();
  if (outcome_)
    outcome_ = job_.post(batch_, pe,
                         [&] { return job_.endpoint.receive(job_.pe(pe).peer, team_.tag, pieces, options); });
  return *this;
}

Outcome Step::finish() {
  if (!outcome_) {
    job_.abandon(batch_);
    return outcome_;
  }
  const auto obstacle = [&] {
    const Outcome whole = job_.failures.within(team_);
    // While PEs are finalizing, one that goes is a failure only to whoever still waits for it.
    return whole && source_ >= 0 && team_.tag == farewell_tag ? job_.failures.of(source_) : whole;
  };
  return job_.settle_unless(batch_, obstacle, [&] {
    const char* const place = team_.tag == farewell_tag ? "in shmem_finalize" : "in a barrier or collective";
    return place + (" for " + job_.name_awaited(team_.tag));
  });
}

}  // namespace sennit::shmem
