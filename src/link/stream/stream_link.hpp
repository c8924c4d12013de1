#pragma once

#include <map>

#include "link/net/farewells.hpp"
#include "link/net/inquiries.hpp"
#include "link/net/port.hpp"
#include "link/stream/stream_set.hpp"

namespace sennit::detail::stream {

/// The links `rc`, `ud`, `ofi` and `tcp`. It reaches any endpoint whose TCP port can be dialled, or that
/// dials this one, through the best transport that works between the two.
///
/// Either side's stream serves both directions. If both dial at once, both streams are kept: each side writes
/// to the first that it had, and reads them all.
///
/// If SENNIT_LINKS leaves out all four, it carries nothing, but still serves to find and be found by a port.
class StreamLink final : public Link {
 public:
  static Result<std::unique_ptr<Link>> open(const Host& host, Nics nics, net::Port port);
  StreamLink(const Host& host, Nics nics, std::optional<Reactor> sockets)
      : inquiries_(host), set_(host, std::move(nics), std::move(sockets), dormant_, urgency_) {}

  [[nodiscard]] std::string_view name() const override { return name_; }
  [[nodiscard]] std::vector<std::string_view> names() const override;
  Result<Route> connect(Peer peer, const Contact& contact) override;
  bool look_up(Peer peer, const Contact& port) override;
  void disconnect(Peer peer, Errc fate) override;
  void accept_pending() override;
  [[nodiscard]] bool backlogged() const override;
  [[nodiscard]] bool receiving_from(Peer peer) const override;
  bool poll() override;
  void flush() override;
  Time tick(Time now) override;
  bool arm() override;
  void disarm() override;

 private:
  using Streams = std::multimap<Peer, Stream*>;
  /// Clang 14 cannot compile std::ranges::subrange.
  struct Range : std::pair<Streams::const_iterator, Streams::const_iterator> {
    [[nodiscard]] auto begin() const { return first; }
    [[nodiscard]] auto end() const { return second; }
  };

  [[nodiscard]] Range streams_of(Peer peer) const { return {streams_.equal_range(peer)}; }
  /// Null if there is none.
  template <typename Predicate>
  [[nodiscard]] Stream* find_stream(Peer peer, Predicate wanted) const {
    for (const auto& [same, stream] : streams_of(peer)) {
      if (wanted(*stream)) return stream;
    }
    return nullptr;
  }

  // Meeting peers, in stream_link_wireup.cpp.
  [[nodiscard]] Result<std::uint8_t> choose_nics(const Contact& contact) const;
  Result<Route> dial(Peer peer, const Contact& contact, std::uint8_t links, std::string_view remark);
  template <typename Start>
  Status add_stream(Peer peer, const Contact& contact, Start start);
  void greet_callers();
  bool greet(const net::Caller& caller);
  [[nodiscard]] std::vector<net::Candidate> candidates_for(const Contact& contact) const {
    return net::choose_candidates(set_.tcp.around.interfaces, set_.host.self.contact, contact);
  }
  void answer_inquiry(const net::Caller& caller);
  void turn_away(const net::Caller& caller, Hello::Fault why);
  bool introduce(Stream& stream);
  void introduce_news();
  void say_farewell(Peer peer);

  bool poll_streams();
  bool report();
  void report_end(Stream& stream);
  bool hasten_releases();
  Time look_for_silence(Time now);
  Time keep_descriptors_free(Time now);
  bool park_idlest(Time now);

  std::string name_;
  bool answers_inquiries_ = false;
  net::Inquiries inquiries_;
  net::Farewells farewells_;
  Streams streams_;
  Time next_silence_check_{};
  Time next_parking_{};
  Time parking_deadline_{};
  mutable StreamSet set_;
};

}  // namespace sennit::detail::stream
