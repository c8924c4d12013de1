// sennit-limits: what the machine allows with no library in the way.

#include <stdexcept>

#include "common/error.hpp"
#include "common/measure.hpp"
#include "common/report.hpp"
#include "limits/ring.hpp"
#include "limits/socket.hpp"

namespace bench {
namespace {

void run_limit(const Options& options, const std::function<Timing(Side&)>& time_side) {
  run_process_pair(options.timeout, [&](Side& side) {
    const Timing timing = time_side(side);
    if (side.leader) report("limit=" + options.subject, options, timing);
  });
}

void run_cache_line(const Options& options) {
  if (options.which != Case::latency || options.size != sizeof(std::uint64_t)) {
    throw std::runtime_error("cache-line measures only the latency of 8 bytes");
  }
  run_limit(options, [&](Side& side) {
    return time_batches(side, options.seconds,
                        [&](std::uint64_t steps) { side.cache_line.round_trips(steps); });
  });
}

void run_ring(const Options& options) {
  const Shared<RingTransport::Rings> rings;
  run_limit(options, [&](Side& side) {
    RingTransport transport(*rings, side.leader);
    return measure(transport, side, options);
  });
}

void run_socket(const Options& options) {
  const std::array<Fd, 2> ends = connect_over_loopback();
  run_limit(options, [&](Side& side) {
    SocketTransport transport(ends[side.leader ? 0 : 1]);
    return measure(transport, side, options);
  });
}

void run(const Options& options) {
  if (options.size == 0)
    throw std::runtime_error("with no headers, an empty message is no work: give a --size");
  if (options.subject == "cache-line") return run_cache_line(options);
  if (options.subject == "ring") return run_ring(options);
  run_socket(options);
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  return bench::exit_status_of([&] {
    bench::run(bench::parse_options(
        argc, argv,
        {.description = "Measures this machine's own limits between two pinned processes.",
         .subject_name = "limit",
         .subject_help = "A cache line each way, a shared ring of 8 x 32 KiB, or TCP on loopback",
         .subjects = {"cache-line", "ring", "socket"}}));
    return 0;
  });
}
