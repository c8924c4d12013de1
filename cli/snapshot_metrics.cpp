#include "snapshot_metrics.hpp"

#include <fmt/format.h>

#include "support/text.hpp"

namespace cli {
namespace {

using sennit::PeerState;
using sennit::RailState;
using sennit::Snapshot;

template <typename Member>
struct Metric {
  const char* name;
  Member member;
  const char* help;
};

constexpr auto kCounters = std::to_array<Metric<std::uint64_t PeerState::*>>({
    {"sent_messages_total", &PeerState::messages_sent,
     "Messages, calls, replies and requests sent to a peer."},
    {"sent_bytes_total", &PeerState::bytes_sent, "Bytes sent to a peer, apart from one-sided operations."},
    {"received_messages_total", &PeerState::messages_received,
     "Messages, calls, replies and requests received from a peer."},
    {"received_bytes_total", &PeerState::bytes_received,
     "Bytes received from a peer, apart from one-sided operations."},
    {"stalls_total", &PeerState::stalls, "Times that the endpoint ran out of credit with a peer."},
    {"put_bytes_total", &PeerState::put_bytes, "Bytes of the puts that a link has carried to a peer."},
    {"get_bytes_total", &PeerState::get_bytes, "Bytes of the gets that a link has carried to a peer."},
    {"atomic_bytes_total", &PeerState::atomic_bytes,
     "Bytes of the atomics that a link has carried to a peer."},
});

constexpr auto kRailCounters = std::to_array<Metric<std::uint64_t RailState::*>>({
    {"rail_sent_bytes_total", &RailState::bytes_sent, "Bytes sent on a route."},
    {"rail_received_bytes_total", &RailState::bytes_received, "Bytes received on a route."},
    {"rail_repeated_bytes_total", &RailState::bytes_repeated,
     "Bytes sent again after a connection was lost."},
    {"rail_retries_total", &RailState::retries,
     "Dials that have failed, and packets that TCP has sent again."},
    {"rail_resumes_total", &RailState::resumes, "Connections after a route's first."},
    {"rail_stalls_total", &RailState::stalls, "Times that a route stopped carrying, without ending."},
});
constexpr Metric<bool RailState::*> kRailUp{"rail_up", &RailState::up,
                                            "Whether a route has a connection that carries."};

constexpr auto kGauges = std::to_array<Metric<sennit::Backlog Snapshot::*>>({
    {"posted_receives", &Snapshot::receives, "Receives that wait for a message."},
    {"unmatched_messages", &Snapshot::unmatched, "Messages that wait for a receive."},
    {"unfinished_sends", &Snapshot::sends,
     "Sends, calls, flushes and one-sided operations that have not ended."},
});

}  // namespace

std::string metrics_of(int pid, std::span<const Snapshot> snapshots) {
  std::string text;
  const auto start = [&](const auto& metric, const char* type) {
    text += fmt::format("# HELP sennit_{0} {1}\n# TYPE sennit_{0} {2}\n", metric.name, metric.help, type);
  };
  // Without control characters, {fmt} quotes as Prometheus does. Endpoints without a port share a location.
  const auto labels_of = [&](const Snapshot& it) {
    return fmt::format(R"(pid="{}",endpoint="{}",location={:?})", pid, &it - snapshots.data(),
                       printable(it.location));
  };
  const auto for_each_peer = [&](const auto& visit) {
    for (const Snapshot& snapshot : snapshots) {
      for (const PeerState& peer : snapshot.peers)
        visit(peer, fmt::format("{},peer=\"{}\",peer_location={:?},link={:?}", labels_of(snapshot),
                                static_cast<std::uint32_t>(peer.peer), printable(peer.location),
                                printable(peer.link)));
    }
  };
  const auto add_rails = [&](const auto& metric, const char* type) {
    start(metric, type);
    for_each_peer([&](const PeerState& peer, const std::string& labels) {
      // Behind NAT, two rails may come from one address.
      for (const RailState& rail : peer.rails)
        text += fmt::format("sennit_{}{{{},rail=\"{}\",route={:?}}} {:d}\n", metric.name, labels,
                            &rail - peer.rails.data(), printable(rail.route), rail.*metric.member);
    });
  };
  for (const auto& counter : kCounters) {
    start(counter, "counter");
    for_each_peer([&](const PeerState& peer, const std::string& labels) {
      text += fmt::format("sennit_{}{{{}}} {}\n", counter.name, labels, peer.*counter.member);
    });
  }
  for (const auto& counter : kRailCounters) add_rails(counter, "counter");
  add_rails(kRailUp, "gauge");
  for (const auto& gauge : kGauges) {
    start(gauge, "gauge");
    for (const Snapshot& snapshot : snapshots)
      text += fmt::format("sennit_{}{{{}}} {}\n", gauge.name, labels_of(snapshot),
                          (snapshot.*gauge.member).total);
  }
  return text;
}

}  // namespace cli
