// A snapshot, for people to read.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "sennit/snapshot.hpp"

namespace sennit {
namespace {

using Row = std::vector<std::string>;

void print_table(std::string& text, const std::vector<Row>& rows) {
  std::vector<std::size_t> widths(rows[0].size());
  for (const Row& row : rows) {
    std::ranges::transform(row, widths, widths.begin(), [](const std::string& cell, std::size_t width) {
      return std::max(cell.size(), width);
    });
  }
  for (const Row& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) text += fmt::format("  {:{}}", row[i], widths[i]);
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
}

std::string number_of(Peer peer) {
  return peer == any_peer ? "any" : fmt::to_string(static_cast<std::uint32_t>(peer));
}

void print_peers(std::string& text, const std::vector<PeerState>& peers) {
  text += fmt::format("peers: {}\n", peers.size());
  std::vector<Row> rows{{"peer", "at", "link", "sent", "bytes", "received", "bytes", "stalls", "state"}};
  for (const PeerState& it : peers) {
    using fmt::to_string;
    rows.push_back({number_of(it.peer), it.location, it.link.empty() ? "-" : it.link,
                    to_string(it.messages_sent), to_string(it.bytes_sent), to_string(it.messages_received),
                    to_string(it.bytes_received), to_string(it.stalls),
                    std::string(it.fate == Errc::ok ? "open" : describe(it.fate))});
  }
  if (!peers.empty()) print_table(text, rows);
}

/// Only those of the peers that have several, or whose one has had trouble.
void print_rails(std::string& text, const std::vector<PeerState>& peers) {
  std::vector<Row> rows{
      {"peer", "route", "sent", "repeated", "received", "retries", "resumes", "stalls", "state"}};
  for (const PeerState& peer : peers) {
    for (const RailState& it : peer.rails) {
      using fmt::to_string;
      if (peer.rails.size() == 1 && it.resumes + it.stalls == 0 && (it.up || peer.fate != Errc::ok)) continue;
      rows.push_back({number_of(peer.peer), it.route, to_string(it.bytes_sent), to_string(it.bytes_repeated),
                      to_string(it.bytes_received), to_string(it.retries), to_string(it.resumes),
                      to_string(it.stalls), it.up ? "up" : "down"});
    }
  }
  if (rows.size() == 1) return;
  text += fmt::format("rails: {}\n", rows.size() - 1);
  print_table(text, rows);
}

void print_backlog(std::string& text, std::string_view title, const Backlog& backlog) {
  text += fmt::format("{}: {}\n", title, backlog.total);
  std::vector<Row> rows{{"count", "what", "peer", "tag", "bytes", "waits for"}};
  std::uint64_t unlisted = backlog.total;
  for (const Pending& it : backlog.listed) {
    std::string tag = it.tag.tagged() ? fmt::format("{:#x}", it.tag.value()) : "-";
    if (it.tag.tagged() && it.ignore != 0) tag += fmt::format(" ignoring {:#x}", it.ignore);
    rows.push_back({fmt::to_string(it.count), std::string(name_of(it.operation)), number_of(it.peer), tag,
                    fmt::to_string(it.size), it.waits_for});
    unlisted -= it.count;
  }
  if (!backlog.listed.empty()) print_table(text, rows);
  if (unlisted > 0) text += fmt::format("  and {} more\n", unlisted);
}

}  // namespace

std::string Snapshot::to_string() const {
  std::vector<std::string_view> usable;
  for (const LinkState& link : links) {
    if (link.usable) usable.push_back(link.name);
  }
  std::string text = fmt::format("endpoint at {}, with {}\n", location, fmt::join(usable, ", "));
  print_peers(text, peers);
  print_rails(text, peers);
  print_backlog(text, "posted receives", receives);
  print_backlog(text, "unmatched messages", unmatched);
  print_backlog(text, "unfinished sends", sends);
  return text;
}

std::string_view v1::name_of(Operation operation) noexcept {
  constexpr std::array<std::string_view, 17> names{
      "send",  "receive",     "flush",        "watch",      "release",       "put",
      "get",   "atomic",      "fetch_atomic", "put_notice", "atomic_notice", "call",
      "reply", "peer_joined", "peer_left",    "collective", "get_notice"};
  const auto index = static_cast<std::size_t>(operation);
  return index < names.size() ? names[index] : "unknown";
}

}  // namespace sennit
