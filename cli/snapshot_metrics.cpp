#include "snapshot_metrics.hpp"

#include <fmt/format.h>

#include "support/text.hpp"

namespace cli {
namespace {

using sennit::PeerState;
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
});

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
  for (const auto& counter : kCounters) {
    start(counter, "counter");
    for (const Snapshot& snapshot : snapshots) {
      for (const PeerState& peer : snapshot.peers)
        text += fmt::format("sennit_{}{{{},peer=\"{}\",peer_location={:?},link={:?}}} {}\n", counter.name,
                            labels_of(snapshot), static_cast<std::uint32_t>(peer.peer),
                            printable(peer.location), printable(peer.link), peer.*counter.member);
    }
  }
  for (const auto& gauge : kGauges) {
    start(gauge, "gauge");
    for (const Snapshot& snapshot : snapshots)
      text += fmt::format("sennit_{}{{{}}} {}\n", gauge.name, labels_of(snapshot),
                          (snapshot.*gauge.member).total);
  }
  return text;
}

}  // namespace cli
