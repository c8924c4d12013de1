#include "measure/cache_line.hpp"

#include "measure/stopwatch.hpp"

namespace bench {

void CacheLinePingPong::round_trips(std::uint64_t count) {
  const std::uint64_t last = done_ + count;
  for (std::uint64_t trip = done_ + 1; trip <= last; ++trip) {
    if (leader_) mine_.publish(trip);
    theirs_.await(trip);
    if (!leader_) mine_.publish(trip);
  }
  done_ = last;
}

double CacheLinePingPong::probe() {
  // Many short bursts, so that the median ignores those that an interrupt or another process broke into.
  constexpr std::uint64_t kTripsPerBurst = 100;
  std::vector<double> bursts(31);
  for (double& seconds : bursts) {
    const Stopwatch watch;
    round_trips(kTripsPerBurst);
    seconds = watch.seconds();
  }
  return median(bursts) * 1e9 / (2 * kTripsPerBurst);
}

}  // namespace bench
