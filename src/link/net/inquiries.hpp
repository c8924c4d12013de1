#pragma once

#include <map>
#include <optional>

#include "link/host.hpp"
#include "link/link.hpp"
#include "link/net/dial.hpp"

namespace sennit::detail::net {

/// Asks who listens at fixed ports. A server may start after its clients, so each is asked again and again
/// until SENNIT_CONNECT_TIMEOUT.
class Inquiries {
 public:
  explicit Inquiries(const Host& host) : host_(host) {}

  void add(Peer peer, const Contact& port, std::vector<Candidate> candidates);
  void remove(Peer peer) { inquiries_.erase(peer); }
  Time tick(Time now, Sink& sink);
  /// During Sink::on_found(): the connection that has found it, or null. A new one might reach another
  /// replica.
  std::shared_ptr<Conversation> take_conversation(const Contact& found);

 private:
  struct Inquiry {
    Contact port;
    std::vector<Candidate> candidates;
    std::optional<Dial> dial{};
    Status failure{Errc::peer_unreachable, "nothing answered"};
    Time due{};
    Time deadline = never;
  };

  bool advance(Peer peer, Inquiry& inquiry, Time now, Sink& sink);

  Host host_;
  std::map<Peer, Inquiry> inquiries_;
  const Dial* answered_ = nullptr;
};

}  // namespace sennit::detail::net
