#include "check/steps.hpp"
#include "measure/patterns/measure.hpp"
#include "measure/payload.hpp"

namespace cli {
namespace {

template <bench::Case kWhich, std::size_t kSize>
Json pattern(const End& end) {
  return {{"value", bench::measure(end.transport, end.side, {kWhich, kSize, end.seconds}).value}};
}

std::map<std::string, std::uint64_t> sent_by_rail(const sennit::Endpoint& endpoint) {
  std::map<std::string, std::uint64_t> bytes;
  const sennit::Snapshot snapshot = endpoint.snapshot().value();
  for (const sennit::PeerState& peer : snapshot.peers) {
    for (const sennit::RailState& rail : peer.rails) bytes[rail.route] += rail.bytes_sent;
  }
  return bytes;
}

/// Between allocated buffers, which is the most that any link can do.
Json registered_gets(const End& end) {
  constexpr std::size_t kSize = 8 << 20;
  sennit::Endpoint& endpoint = end.transport.endpoint();
  const auto poll = [&] { end.transport.poll(); };
  const sennit::Allocated own = endpoint.allocate(kSize).value();
  if (!end.side.leader) bench::fill_payload(own.memory, 1);
  const sennit::Remote theirs{
      sennit::Key{end.side.control.exchange(static_cast<std::uint64_t>(own.key), poll)}};
  sennit::Counter got;
  const auto get_for = [&](double seconds) {
    const auto start = std::chrono::steady_clock::now();
    const std::uint64_t before = got.succeeded;
    std::chrono::duration<double> taken{};
    for (; end.side.leader && taken.count() < seconds; taken = std::chrono::steady_clock::now() - start) {
      const std::uint64_t goal = got.succeeded + 1;
      endpoint.get(end.transport.peer(), theirs, own.memory, {.quiet = true, .counter = &got}).check();
      while (got.succeeded < goal) poll();
    }
    return std::pair(static_cast<double>((got.succeeded - before) * kSize) / 1e9, taken.count());
  };
  // Rails are made, and then registered with, once there is bulk data.
  for (int i = 0; i < 3; ++i) get_for(end.seconds / 3);
  end.side.control.barrier(poll);
  std::map<std::string, std::uint64_t> before = sent_by_rail(endpoint);
  end.side.control.barrier(poll);
  const auto [gigabytes, own_seconds] = get_for(end.seconds);
  const double seconds = std::max(own_seconds, end.side.control.exchange(own_seconds, poll));
  // Only the follower's count, since an endpoint shows the rails by which it sends.
  Json rails = Json::object();
  for (const auto& [ip, bytes] : sent_by_rail(endpoint))
    rails[ip] = static_cast<double>(bytes - before[ip]) / 1e9 / seconds;
  bench::check_payload(own.memory, 1);
  endpoint.revoke(own.key).check();
  return {{"value", gigabytes / seconds}, {"rails", rails}};
}

}  // namespace

std::span<const Step> speed_steps() {
  using enum bench::Case;
  static constexpr std::array kSteps{Step{"latency", "ns", pattern<latency, 8>},
                                     Step{"registered", "GB/s", registered_gets},
                                     Step{"bandwidth", "GB/s", pattern<bandwidth, 1 << 20>},
                                     Step{"rate", "M/s", pattern<rate, 8>},
                                     Step{"put", "ns", pattern<put, 8>},
                                     Step{"get", "ns", pattern<get, 8>},
                                     Step{"fetch-add", "ns", pattern<fetch_add, 8>}};
  return kSteps;
}

}  // namespace cli
