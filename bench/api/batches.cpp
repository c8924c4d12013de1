// sennit-batch-bench: a batch of scattered pages, beside what bounds it. The size is that of one page.

#include <cstring>
#include <numeric>
#include <random>

#include "common/process_pair.hpp"
#include "common/report.hpp"
#include "measure/patterns/one_way.hpp"
#include "measure/sennit_transport.hpp"
#include "support/error.hpp"

namespace bench {
namespace {

constexpr std::size_t kPages = 100'000;
constexpr sennit::Key kKey{1};

std::vector<sennit::Range> scattered_pages(std::size_t size) {
  std::vector<std::uint64_t> order(kPages);
  std::iota(order.begin(), order.end(), 0);
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  std::vector<sennit::Range> ranges(kPages, {.size = size});
  for (const auto side : {&sennit::Range::local, &sennit::Range::remote}) {
    std::ranges::shuffle(order, random);
    for (std::size_t i = 0; i < kPages; ++i) ranges[i].*side = order[i] * size;
  }
  return ranges;
}

/// Each page starts with its offset.
void label_pages(sennit::MutableBytes memory, std::size_t size) {
  std::ranges::fill(memory, std::byte{1});
  for (std::uint64_t at = 0; at < memory.size(); at += size) std::memcpy(&memory[at], &at, sizeof at);
}

Measurement measure_pages(ApiTransport& transport, const Side& side, const std::string& subject,
                          const Work& work) {
  if (work.size < sizeof(std::uint64_t)) throw std::runtime_error("a page must have at least 8 bytes");
  sennit::Endpoint& endpoint = transport.endpoint();
  const std::size_t total = kPages * work.size;
  const bool allocates = subject == "allocated" && !side.leader;
  std::vector<std::byte> ordinary(allocates ? 0 : total);
  const sennit::Allocated own =
      allocates ? endpoint.allocate(total, {.key = kKey}).value()
                : sennit::Allocated{ordinary, endpoint.expose(ordinary, {.key = kKey}).value()};
  std::vector<std::byte> local_source(subject == "memcpy" && side.leader ? total : 0);
  label_pages(side.leader ? local_source : own.memory, work.size);
  const std::vector<sennit::Range> ranges = scattered_pages(work.size);
  const sennit::Batch batch = endpoint.prepare(kKey, transport.peer(), kKey, ranges).value();
  side.control.barrier();

  sennit::Counter ended;
  const auto step = [&] {
    if (subject == "memcpy") {
      for (const sennit::Range& each : ranges)
        std::memcpy(&own.memory[each.local], &local_source[each.remote], each.size);
      return;
    }
    const std::uint64_t before = ended.succeeded;
    const sennit::RemoteOptions options{.quiet = true, .counter = &ended};
    (subject == "contiguous" ? endpoint.get(transport.peer(), {kKey}, own.memory, options)
                             : endpoint.get(batch, {}, options))
        .check();
    while (ended.succeeded == before) transport.poll();
  };
  const auto steps = [&](std::uint64_t count) {
    while (side.leader && count-- > 0) step();
    side.leader ? transport.send({}) : transport.receive({});
    transport.finish();
  };
  steps(2);  // The first gives a window, and the second maps its pages.
  const Timing timing = time_batches(side, work.seconds, steps, [&] { transport.poll(); });
  for (const sennit::Range& each : ranges) {
    const std::uint64_t expected = subject == "contiguous" ? each.local : each.remote;
    if (side.leader && std::memcmp(&own.memory[each.local], &expected, sizeof expected) != 0)
      throw std::runtime_error("a page is wrong");
  }
  endpoint.revoke(kKey).check();
  return gigabytes_per_second(timing, total);
}

void run_side(const Side& side, const Options& options) {
  ApiTransport transport;
  transport.connect(side.control);
  greet(transport, side);
  report_each_size("link=" + std::string(transport.link()), side, options,
                   [&](const Work& work) { return measure_pages(transport, side, options.subject, work); });
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  return bench::exit_status_of([&] {
    const bench::Options options = bench::parse_options(
        argc, argv,
        {.description =
             "Times a get of 100,000 scattered pages between two pinned processes. Give the case as `get`.",
         .subject_name = "way",
         .subject_help =
             "A batch on allocated or on exposed memory, one contiguous get, or a local loop of memcpy",
         .subjects = {"allocated", "exposed", "contiguous", "memcpy"}});
    bench::run_process_pair(options.timeout,
                            [&](const bench::Side& side) { bench::run_side(side, options); });
    return 0;
  });
}
