#pragma once

#include "link/stream/control_channel.hpp"
#include "link/stream/framing.hpp"
#include "link/stream/path_search.hpp"
#include "link/stream/writer.hpp"
#include "link/tcp/tcp_path.hpp"

namespace sennit::detail::stream {

/// The bytes to and from a peer. It starts on TCP, which then either is its path, or carries the control
/// channel over which the two ends agree on a NIC's path.
///
/// The endpoint's thread and the service thread both drive it, with the link's lock.
class Stream final : Path::Owner, ControlChannel::Listener, tcp::TcpPath::Client {
 public:
  Stream(StreamSet& set, const Contact& contact) : set_(set), contact_(contact) {}

  // Wire-up, in stream_wireup.cpp.
  /// `links` has the Contact's bit for each transport to try. Fails if it is known at once that nothing
  /// listens.
  /// `made` is a connection to the first candidate, or null.
  Status dial(std::vector<net::Candidate> candidates, std::uint8_t links,
              std::shared_ptr<net::Conversation> made);
  /// Takes a caller's connection, in place of any dial.
  void answer(const net::Caller& caller);
  /// Whether the caller has come for this stream.
  [[nodiscard]] bool is_named_by(const Hello& hello) const { return hello.stream == id_; }
  /// Takes a further connection, on the endpoint's thread. False if it is too late, or too soon, for that.
  bool resume(const net::Caller& caller);
  /// It is being dialled, and the peer cannot know of it yet.
  [[nodiscard]] bool unheard() const { return dial_ && dial_->state() == net::Dial::State::connecting; }
  /// It has been dialled for a NIC, and the peer has said nothing on it yet.
  [[nodiscard]] bool unanswered() const {
    return dialled_ && !heard_ && transport_ != tcp_transport && state_ <= State::switching;
  }
  /// Whether the caller is for a stream that the peer has given up for this one.
  [[nodiscard]] bool replaces(const Hello& hello) const { return hello.stream == replaced_id_; }

  /// Does what is due. Returns when it is next needed.
  Time advance() noexcept;
  void end(Errc how);
  void schedule() override;
  /// Says its last word on the control channel, and closes that.
  void hang_up() noexcept;
  /// This endpoint's close has timed out, so the frame that says so may never get through.
  void note_leaving() { leaving_ = true; }
  /// The peer has said as much, so the stream's end is no death.
  void note_peer_leaving() { peer_leaving_ = true; }

  // For the endpoint's thread.
  /// Tells the engine all that has happened, but its end.
  void report(Sink& sink);
  [[nodiscard]] bool has_end_to_report() const { return ended() && !end_reported_; }
  void report_end(Sink& sink);
  /// Only which RDMA operations have ended.
  void report_path(Sink& sink);
  /// Whether the peer dialled, and the engine has yet to be told.
  bool take_hello() { return std::exchange(hello_untold_, false); }
  /// Makes it the one that the engine writes to. `route` is how the engine would have dialled the peer.
  Connection& use_writer(const Contact& route);
  [[nodiscard]] bool may_bring_news() const { return !end_reported_; }
  /// Whether a path that it has left may have RDMA operations to report, which no later one may overtake.
  [[nodiscard]] bool has_left_paths() const { return !left_paths_.empty(); }
  /// Whether its TCP connections could be closed until they are next needed.
  [[nodiscard]] bool may_park(Time now);
  /// Sees to its TCP connections. Returns when that is next needed.
  Time mend(Time now) noexcept;

  [[nodiscard]] const Contact& contact() const { return contact_; }
  [[nodiscard]] bool ended() const { return state_ == State::ended; }
  /// Of the transport that it has, or is trying.
  [[nodiscard]] std::string_view name() const;
  Writer& writer() { return writer_; }
  /// Null while it is being dialled.
  [[nodiscard]] tcp::TcpPath* tcp() const { return tcp_.get(); }
  /// Null unless that is its path.
  [[nodiscard]] tcp::TcpPath* tcp_path() const { return path_ == tcp() ? tcp() : nullptr; }
  [[nodiscard]] bool clogged() const { return tcp_path() != nullptr && !ended() && tcp_->wants_room(); }

  Peer peer = any_peer;

  // The StreamSet's.
  Time due = never;
  Time mend_at = never;
  std::uint64_t last_used = 0;  ///< See StreamSet::burst().
  bool scheduled = false;
  bool timed = false;
  bool has_news = false;
  bool lending = false;

 private:
  enum class State : std::uint8_t {
    dialling,
    proposing,  ///< The dialler awaits the other side's address for a transport.
    probing,    ///< The dialler awaits the ack of its probe.
    pausing,    ///< The dialler has tried all that it would, and is to try again.
    answering,  ///< The other side awaits a proposal, or the word that the last one is settled.
    switching,  ///< No NIC gets through, and the control channel is becoming the path.
    open,
    leaving,  ///< The path is being stopped, at both ends.
    ending,   ///< The control channel has ended. What the NIC has taken in may not be visible yet.
    ended,
  };

  struct LeftMessage {
    std::uint64_t received;
    Duration::rep stalled;
  };

  /// The dialler's first bytes on a NIC's path. They are as long as the longest packet, to prove the MTU too.
  static constexpr std::size_t probe_size = 4096;

  void on_bytes(Bytes bytes) override;
  [[nodiscard]] bool full() const override;
  void send_control(Bytes message) override { say(ControlHeader::Kind::path, message); }
  void request_report() override;
  void on_control(const ControlHeader& header, Bytes body) override;
  bool read_into(Sink& sink) override;

  Time advance_dial();
  void open_carrier(const tcp::Rails::Origin& origin);
  void open_tcp();
  bool on_wireup(const ControlHeader& header, Bytes body);
  void propose_next();
  void give_up_attempt(std::string_view why);
  void drop_path();
  Status take_path(std::uint8_t transport, Result<std::unique_ptr<Path>> path);
  void on_proposal(std::uint8_t transport, Bytes body);
  void probe();
  void settle(std::uint64_t lead);
  void switch_to_tcp();

  // In stream_failover.cpp.
  Time watch_path();
  void on_pong();
  void leave_path(std::string_view why);
  void on_left(const LeftMessage& theirs);
  void advance_leaving();

  Time step();
  void serve_control();
  void start_ending(Errc how);
  void say(ControlHeader::Kind kind, Bytes body = {});
  void deliver(Sink& sink, Bytes bytes);

  StreamSet& set_;
  Contact contact_;
  State state_ = State::answering;
  std::uint32_t id_ = 0;
  std::optional<net::Dial> dial_;
  std::unique_ptr<tcp::TcpPath> tcp_;
  std::optional<ControlChannel> control_;
  std::unique_ptr<Path> nic_path_;
  Path* path_ = nullptr;  // One of those two, or none yet.
  std::vector<std::unique_ptr<Path>> left_paths_;
  Writer writer_{set_, *this};
  FrameReader frames_;

  // Choosing a transport.
  std::uint8_t transport_ = 0;
  PathSearch search_;
  Time next_search_{};
  Time proposed_at_{};
  std::optional<std::uint32_t> replaced_id_;
  bool dialled_ = false;
  bool heard_ = false;
  std::size_t probe_left_ = 0;  // To be written by the dialler, or dropped by the other side.
  std::string passed_over_;

  // Receiving from a NIC, and the first records after a switch to TCP.
  std::vector<std::byte> backlog_;  // What came while the engine was not polling.
  std::uint64_t received_ = 0;

  // Watching for a NIC's path that has stopped carrying while the peer is well.
  Time next_watch_ = never;
  std::uint64_t progress_seen_ = 0;
  Duration stalled_{};
  bool pinged_ = false;
  bool said_left_ = false;
  std::optional<LeftMessage> peer_left_;
  std::uint64_t traffic_when_left_ = 0;

  // For report().
  std::string_view name_told_;  // Blank unless the engine writes to it.
  bool hello_untold_ = false;
  bool writable_ = false;
  bool end_reported_ = false;

  bool leaving_ = false;
  bool peer_leaving_ = false;
  Errc fate_ = Errc::ok;
  Time ends_at_ = never;
};

}  // namespace sennit::detail::stream
