// sennit-limits: what the machine allows with no library in the way.

#include <stdexcept>

#include "common/process_pair.hpp"
#include "common/report.hpp"
#include "limits/copying.hpp"
#include "limits/ring.hpp"
#include "limits/socket.hpp"
#include "limits/words.hpp"
#include "measure/patterns/measure.hpp"
#include "support/error.hpp"

#ifdef SENNIT_WITH_TLS_LIMIT
#include "limits/tls.hpp"
#endif

namespace bench {
namespace {

void require_one_word(const Options& options, Case which) {
  if (options.work.which == which && options.sizes == std::vector{sizeof(std::uint64_t)}) return;
  throw std::runtime_error(options.subject + " measures only the " + std::string(name_of(which)) +
                           " of 8 bytes");
}

Measurement measure_cache_line(const Side& side, const Work& work) {
  const Batch batch = [&](std::uint64_t steps) { side.cache_line->round_trips(steps); };
  return nanoseconds_each(time_batches(side, work.seconds, batch), 2);
}

/// For a limit that is not a Transport.
void run_pair(const Options& options, Measurement (*measure_side)(const Side&, const Work&)) {
  run_process_pair(options.timeout, [&](const Side& side) {
    report_each_size("limit=" + options.subject, side, options,
                     [&](const Work& work) { return measure_side(side, work); });
  });
}

/// `ends` is made before the fork, and gives each process its end.
template <Transport T>
void run_transport(const Options& options, auto& ends) {
  run_process_pair(options.timeout, [&](const Side& side) {
    T transport(ends, side.leader);
    report_each_size("limit=" + options.subject, side, options,
                     [&](const Work& work) { return measure(transport, side, work); });
  });
}

void run_limit(const Options& options) {
  if (std::ranges::min(options.sizes) == 0) {
    throw std::runtime_error("with no headers, an empty message is no work: give a --size");
  }
  if (options.subject == "cache-line") {
    require_one_word(options, Case::latency);
    run_pair(options, measure_cache_line);
  } else if (options.subject == "memcpy") {
    run_pair(options, measure_copying);
  } else if (options.subject == "words") {
    require_one_word(options, Case::rate);
    const Shared<WordTransport::Rings> rings;
    run_transport<WordTransport>(options, *rings);
  } else if (options.subject == "ring") {
    const Shared<RingTransport::Rings> rings;
    run_transport<RingTransport>(options, *rings);
  } else if (options.subject == "tls") {
#ifdef SENNIT_WITH_TLS_LIMIT
    const std::array<Fd, 2> ends = connect_over_loopback();
    run_transport<TlsTransport>(options, ends);
#else
    throw std::runtime_error("this was built without OpenSSL");
#endif
  } else {
    const std::array<Fd, 2> ends = connect_over_loopback();
    run_transport<SocketTransport>(options, ends);
  }
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  return bench::exit_status_of([&] {
    bench::run_limit(bench::parse_options(
        argc, argv,
        {.description = "Measures this machine's own limits between two pinned processes.",
         .subject_name = "limit",
         .subject_help =
             "A cache line each way, packed words, private copies, a shared ring, or TCP or TLS on loopback",
         .subjects = {"cache-line", "words", "memcpy", "ring", "socket", "tls"}}));
    return 0;
  });
}
