#pragma once

#include <list>

#include "link/host.hpp"
#include "link/net/acceptor.hpp"
#include "link/resume/resumable_stream.hpp"
#include "sennit/snapshot.hpp"

namespace sennit::detail::tcp {

/// What all of a link's Rails share.
struct Neighbourhood {
  Host host;
  std::vector<net::Interface> interfaces{};
  std::vector<net::Interface> offered{};
  ChunkPool chunks{};
  SystemClock clock{};
  bool took_descriptor = false;  ///< Since the link last saw to it that some are free.
};

/// The TCP connections under one stream. It replaces those that break, adds one on each further route once
/// there is bulk data, and decides when the peer has died or is out of reach.
///
/// The end of a connection says nothing of the peer, since a firewall or a proxy can cause it. So the peer's
/// port is dialled: a refusal, or another endpoint's answer, means a death.
///
/// Everything needs the link's lock. Only the endpoint's thread adds and removes connections.
class Rails {
 public:
  /// How a stream's first connection was made.
  struct Origin {
    std::shared_ptr<net::Conversation> conversation;
    Hello::Kind kind;
    std::uint32_t id;
    std::optional<net::Candidate> dialled{};  ///< Nothing if the peer dialled.
    const net::Greeting* answer = nullptr;    ///< Null if that has yet to be read.
    Ip source{};                              ///< Where the peer dialled from.
  };

  /// These two throw std::bad_alloc, and have then had no effect.
  Rails(Neighbourhood& around, resume::ResumableStream& stream, const Contact& peer, const Origin& origin);
  /// Answers a caller who has named this stream.
  void adopt(const net::Caller& caller);
  Rails(const Rails&) = delete;
  Rails& operator=(const Rails&) = delete;
  ~Rails() { watch(nullptr, nullptr); }

  /// Returns when it is next needed. It is also needed when a connection has ended, and for wants_tick().
  Time tick(Time now) noexcept;
  /// After a write or a read has taken one direction to `position`. It needs no lock.
  bool wants_tick(std::uint64_t position) {
    return position >= wake_at_.load(std::memory_order_relaxed) &&
           wake_at_.exchange(UINT64_MAX) != UINT64_MAX;
  }
  /// For a timer: whether a connection has fallen silent, so that tick() is needed.
  bool look_for_silence();
  /// ok until the peer is given up.
  [[nodiscard]] const Status& fate() const { return fate_; }
  /// Whether what was written may have gone to nobody, or to the wrong endpoint.
  [[nodiscard]] bool misdirected() const { return !answered_ && !fate_; }

  /// Reads the answer on a first connection that did not wait for it, without the lock. Returns whether the
  /// stream may be read.
  bool hear_answer() { return answer_ == nullptr || read_answer(); }
  /// Whether the wait for that has ended with the connection.
  [[nodiscard]] bool answer_failed() const { return answer_ != nullptr && !connections_.front().in.open; }

  /// Has a reactor tell a handler when there is something to read, or, `for_room`, room for what is waiting.
  /// Null for neither. False if the reactor refuses.
  bool watch(Reactor* reactor, Reactor::Handler* handler, bool for_room = false);
  /// Whether a connection has been added since the last call, and is yet to be watched and read.
  bool take_addition() { return std::exchange(added_, false); }

  /// Whether it has connections that nothing is waiting on, and that it could make again.
  [[nodiscard]] bool idle(Time now);
  /// Closes the connections until there is something to send.
  void park(Time now);
  /// Tells the peer that the stream is over, if that can be done at once.
  void hang_up();

  /// These throw std::bad_alloc.
  [[nodiscard]] std::vector<std::shared_ptr<net::Conversation>> conversations() const;
  [[nodiscard]] std::vector<RailState> states() const;

 private:
  struct Route {
    std::uint8_t number;
    Ip ip;
    std::optional<net::Candidate> candidate;  ///< Nothing if only the peer can dial it.
    bool telling = false;  ///< It has led to the peer's host, so a refusal there is the peer's.
    std::optional<net::Dial> dial{};
    Time next_dial{};
    Duration back_off{};
    resume::RailCounters counters{};
    std::uint64_t connections = 0;
    std::uint64_t retries = 0;
    std::uint64_t stalls = 0;
  };
  struct Connection : resume::Rail {
    Connection(std::shared_ptr<net::Conversation> made, Route& its_route, bool by_this_side)
        : Rail(*made, its_route.counters, its_route.number),
          conversation(std::move(made)),
          way(its_route),
          dialled_here(by_this_side) {}
    [[nodiscard]] bool carrying() const { return out.open && in.open && !stalled; }

    std::shared_ptr<net::Conversation> conversation;
    Route& way;
    bool dialled_here;
    bool stalled = false;
    bool retired = false;      ///< It is only read to its end.
    std::uint32_t events = 0;  ///< What the reactor watches it for.
    std::uint64_t delivered_seen = 0;
    Time waiting_since = never;  ///< For its queue to move.
  };

  /// Until a direction has had this much, further routes are not worth their descriptors.
  static constexpr std::uint64_t least_bulk = 1 << 20;

  // Connections, in rails.cpp.
  void add(std::shared_ptr<net::Conversation> conversation, Route& route, bool dialled_here,
           const net::Greeting* answer = nullptr);
  [[nodiscard]] net::Greeting answer_on(const net::Conversation& conversation) const;
  void learn_routes(const net::Routes& routes);
  bool read_answer();
  void retire(Connection& connection);
  void remove_ended(Time now);
  void note_loss(const Connection& connection, Time now);
  [[nodiscard]] bool carrying(const Route* route = nullptr) const;
  [[nodiscard]] std::uint64_t traffic() const { return stream_.written() + stream_.received(); }

  // Replacing them, in redialling.cpp.
  Time step(Time now);
  bool find_stalls(Time now);
  bool watch_queues(Time now);
  void note_recovery();
  bool has_unread();
  Time judge(Time now);
  Time redial(Route& route, bool needed, bool wanted, Time now);
  void on_failed_dial(Route& route, bool needed, Time now);
  void give_up(Errc how, std::string why);

  Neighbourhood& around_;
  resume::ResumableStream& stream_;
  Contact peer_;
  Hello::Kind first_kind_;
  std::uint32_t id_;
  bool began_;     // This side dialled first. Only it opens further routes.
  bool answered_;  // The peer is known to have the stream.
  std::list<Route> routes_;
  std::list<Connection> connections_;
  std::unique_ptr<net::GreetingReader> answer_;
  Status refusal_;  // In place of that answer.
  Status fate_;
  Status last_failure_;
  Reactor* reactor_ = nullptr;
  bool added_ = false;
  Time added_at_{};
  std::uint64_t traffic_when_added_ = 0;
  Time due_ = never;
  Time trying_since_ = never;  // To dial, without a pause.

  Time lost_at_ = never;  // Since then nothing is known to have got through.
  std::uint64_t acknowledged_at_loss_ = 0;
  Duration round_trip_{};
  Time closed_at_ = never;    // When the last connection ended as it does at a process's end.
  Time taken_since_ = never;  // The peer's host has taken a dial, and the peer has not answered.
  Time parked_until_ = never;
  std::uint64_t written_when_parked_ = 0;
  std::uint64_t traffic_seen_ = 0;
  std::atomic<std::uint64_t> wake_at_{UINT64_MAX};
};

}  // namespace sennit::detail::tcp
