#pragma once

#include <list>
#include <map>

#include "link/net/acceptor.hpp"
#include "link/net/farewells.hpp"
#include "link/net/inquiries.hpp"
#include "link/net/port.hpp"
#include "link/stream/framing.hpp"
#include "link/tcp/outlet.hpp"

namespace sennit::detail::tcp {

/// Reaches any endpoint whose port can be dialled, or that dials this one.
///
/// Either side's connection serves both directions. If both dial at once, both connections are kept: each
/// side writes for ever to the first that it had, and reads them all.
///
/// If SENNIT_LINKS leaves it out, it carries nothing, but still serves to find and be found by a fixed port.
class TcpLink final : public Link {
 public:
  /// If another link looks after the port, this one gets its callers through `shared`.
  static Result<std::unique_ptr<Link>> open(const Host& host, Port port, const EntranceMaker& shared);
  explicit TcpLink(const Host& host) : host_(host), inquiries_(host) {}

  [[nodiscard]] std::string_view name() const override { return "tcp"; }
  Result<Route> connect(Peer peer, const Contact& contact) override;
  bool look_up(Peer peer, const Contact& port) override;
  void disconnect(Peer peer, Errc fate) override;
  [[nodiscard]] bool backlogged() const override { return !callers_.empty() || entrance_->backlogged(); }
  void accept_pending() override;
  [[nodiscard]] bool receiving_from(Peer peer) const override;
  bool poll() override;
  void flush() override;
  Time tick(Time now) override;
  bool arm() override;
  void disarm() override;

 private:
  /// The reading side of one connection.
  struct Stream final : Reactor::Handler {
    enum class State : std::uint8_t {
      unanswered,  ///< Dialled, and the answer to our hello is awaited.
      open,
      ended,
    };

    Stream(TcpLink& owner, std::shared_ptr<Socket> its, State initial)
        : link(owner), socket(std::move(its)), state(initial) {}
    void on_ready(std::uint32_t events) override;

    TcpLink& link;
    std::shared_ptr<Socket> socket;
    State state;
    Peer peer = any_peer;
    Incarnation dialled{};
    HelloReader greeting;
    FrameReader frames;
    bool ready = false;
    bool needs_retry = false;  ///< epoll has refused to watch it, or its answer is not all written.
  };

  struct Remote {
    std::unique_ptr<Outlet> outlet;
    std::list<Stream> streams;
    Contact contact;
    bool said_farewell = false;
  };

  // Meeting peers, in tcp_wireup.cpp.
  Remote& remote(Peer peer, const Contact& contact);
  Stream& add_stream(std::list<Stream>& streams, std::shared_ptr<Socket> socket, Stream::State state);
  void finish_dial(Outlet& outlet);
  bool greet(const Caller& caller);
  void answer_inquiry(const Caller& caller);
  void say_farewell(Remote& remote);
  bool said_farewell(Peer peer);
  void check_answer(Stream& stream);
  void turn_away(const Caller& caller, Hello::Fault why);

  bool read(Stream& stream);
  bool read_frames(Stream& stream);
  void end(Stream& stream, Errc how);
  void retire(Stream& stream);
  bool watch_again();
  void watch(Stream& stream);
  Time retry(Time now);
  bool tend_outlets(bool receipts_too);
  bool advance(Outlet& outlet, bool receipts_too);
  Time push_outlets(Time now);
  Time look_for_silence(Time now);

  Host host_;
  std::vector<Interface> interfaces_;
  std::unique_ptr<Entrance> entrance_;
  Inquiries inquiries_;
  bool answers_inquiries_ = false;
  std::list<Caller> callers_;  // Those that there was no memory to greet.
  Farewells farewells_;
  std::map<Peer, Remote> remotes_;
  std::size_t streams_ = 0;
  std::vector<Stream*> ready_;     // Has room for every stream.
  std::vector<Stream*> draining_;  // Watched for room as well, during a sleep.
  std::vector<std::byte> scratch_;
  Stream* hot_ = nullptr;        // Read on every poll, which is quicker than asking epoll first.
  Stream* unwatched_ = nullptr;  // A hot one that is out of the epoll set, which costs each packet a wake-up.
  std::size_t reads_ = 0;        // These two are since the last cooling.
  bool needs_epoll_ = false;
  bool retrying_ = false;  // Some stream needs a retry.
  bool starved_ = false;   // The last tick found an outlet starved, and so asked for another soon.
  Time next_cooling_{};
  Time next_silence_check_{};
  Flusher flusher_;  // Last, so that its thread ends before the outlets do.
};

}  // namespace sennit::detail::tcp
