#include "snapshot_json.hpp"

#include <fmt/format.h>

namespace cli {
namespace {

Json json_of(const sennit::PeerState& peer) {
  Json rails = Json::array();
  for (const sennit::RailState& rail : peer.rails) {
    rails.push_back({{"route", rail.route},
                     {"up", rail.up},
                     {"bytes_sent", rail.bytes_sent},
                     {"bytes_received", rail.bytes_received},
                     {"bytes_repeated", rail.bytes_repeated},
                     {"retries", rail.retries},
                     {"resumes", rail.resumes},
                     {"stalls", rail.stalls}});
  }
  return {{"peer", peer.peer},
          {"location", peer.location},
          {"link", peer.link},
          {"fate", peer.fate == sennit::Errc::ok ? Json() : Json(describe(peer.fate))},
          {"messages_sent", peer.messages_sent},
          {"bytes_sent", peer.bytes_sent},
          {"messages_received", peer.messages_received},
          {"bytes_received", peer.bytes_received},
          {"stalls", peer.stalls},
          {"put_bytes", peer.put_bytes},
          {"get_bytes", peer.get_bytes},
          {"atomic_bytes", peer.atomic_bytes},
          {"rails", rails}};
}

Json json_of(const sennit::Backlog& backlog) {
  // Many readers of JSON would round a number of 64 bits.
  const auto bits = [](const sennit::Pending& it, std::uint64_t value) {
    return it.tag.tagged() ? Json(fmt::format("{:#x}", value)) : Json();
  };
  Json listed = Json::array();
  for (const sennit::Pending& it : backlog.listed) {
    listed.push_back({{"operation", name_of(it.operation)},
                      {"peer", it.peer == sennit::any_peer ? Json() : Json(it.peer)},
                      {"tag", bits(it, it.tag.value())},
                      {"ignore", bits(it, it.ignore)},
                      {"bytes", it.size},
                      {"count", it.count},
                      {"waits_for", it.waits_for}});
  }
  return {{"total", backlog.total}, {"listed", listed}};
}

}  // namespace

Json json_of(const std::vector<sennit::LinkState>& links) {
  Json array = Json::array();
  for (const sennit::LinkState& link : links)
    array.push_back({{"name", link.name}, {"usable", link.usable}, {"detail", link.detail}});
  return array;
}

Json json_of(const sennit::Snapshot& snapshot) {
  Json peers = Json::array();
  for (const sennit::PeerState& peer : snapshot.peers) peers.push_back(json_of(peer));
  return {{"location", snapshot.location},
          {"links", json_of(snapshot.links)},
          {"peers", peers},
          {"receives", json_of(snapshot.receives)},
          {"unmatched", json_of(snapshot.unmatched)},
          {"sends", json_of(snapshot.sends)}};
}

}  // namespace cli
