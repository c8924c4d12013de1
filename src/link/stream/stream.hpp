#pragma once

#include <list>

#include "link/stream/control_channel.hpp"
#include "link/stream/framing.hpp"
#include "link/stream/writer.hpp"
#include "link/tcp/tcp_path.hpp"

namespace sennit::detail::stream {

/// One connection to a peer, in both directions. It starts as a TCP connection, which then either is its
/// path, or is the control channel over which the two ends agree on a NIC's path.
///
/// The endpoint's thread and the service thread both drive it, with the link's lock.
class Stream final : Path::Owner, ControlChannel::Listener, tcp::TcpPath::Reader {
 public:
  Stream(StreamSet& set, const Contact& contact) : set_(set), contact_(contact) {}

  // Wire-up, in stream_wireup.cpp.
  /// `links` has the Contact's bit for each transport to try. Fails if it is known at once that nothing
  /// listens.
  Status dial(std::vector<net::Candidate> candidates, std::uint8_t links);
  /// Takes the connection of a caller that has said this kind of hello, in place of any dial.
  void answer(std::shared_ptr<net::Socket> socket, Hello::Kind kind);
  /// It is being dialled, and the peer cannot know of it yet.
  [[nodiscard]] bool unheard() const { return dial_ && dial_->state() == net::Dial::State::connecting; }

  /// Does what is due. Returns when it is next needed.
  Time advance() noexcept;
  void end(Errc how);
  /// Says its last word on the control channel, and closes that.
  void hang_up() noexcept;
  /// This endpoint's close has timed out, so the frame that says so may never get through.
  void note_leaving() { leaving_ = true; }
  /// The peer has said as much, so the stream's end is no death.
  void note_peer_leaving() { peer_leaving_ = true; }

  // For the endpoint's thread.
  /// Tells the engine all that has happened.
  void report(Sink& sink);
  /// Only which RDMA operations have ended.
  void report_path(Sink& sink);
  /// Whether the peer dialled, and the engine has yet to be told.
  bool take_hello() { return std::exchange(hello_untold_, false); }
  /// Makes it the one that the engine writes to. `route` is how the engine would have dialled the peer.
  Connection& use_writer(const Contact& route);
  [[nodiscard]] bool may_bring_news();

  [[nodiscard]] const Contact& contact() const { return contact_; }
  [[nodiscard]] bool ended() const { return state_ == State::ended; }
  /// Of the transport that it has, or is trying.
  [[nodiscard]] std::string_view name() const;
  Writer& writer() { return writer_; }
  /// Null while it is being dialled.
  [[nodiscard]] const std::shared_ptr<net::Socket>& socket() const { return socket_; }
  /// Null unless that is its path.
  [[nodiscard]] tcp::TcpPath* tcp_path() const { return tcp_path_; }
  [[nodiscard]] bool clogged() const { return tcp_path_ != nullptr && tcp_path_->clogged(); }

  Peer peer = any_peer;

  // The StreamSet's.
  std::list<Stream>::iterator place;
  Time due = never;
  bool scheduled = false;
  bool timed = false;
  bool has_news = false;

 private:
  enum class State : std::uint8_t {
    dialling,
    proposing,  ///< The dialler awaits the other side's address for a transport.
    probing,    ///< The dialler awaits the ack of its probe.
    answering,  ///< The other side awaits a proposal, or the word that the last one is settled.
    switching,  ///< No NIC gets through, and the control channel is becoming the path.
    open,
    ending,  ///< The control channel has ended. What the NIC has taken in may not be visible yet.
    ended,
  };

  /// The dialler's first bytes on a NIC's path. They are as long as the longest packet, to prove the MTU too.
  static constexpr std::size_t probe_size = 4096;

  void on_bytes(Bytes bytes) override;
  [[nodiscard]] bool full() const override;
  void schedule() override;
  void send_control(Bytes message) override { say(ControlHeader::Kind::path, message); }
  void request_report() override;
  void on_control(const ControlHeader& header, Bytes body) override;
  ReadBuffers next_buffers(Sink& sink, MutableBytes scratch) override {
    return frames_.plan(sink, peer, scratch);
  }
  bool on_read(Sink& sink, const ReadBuffers& buffers, std::size_t size) override {
    return frames_.consume(sink, peer, buffers, size);
  }
  void on_end(Errc how) override;

  Time advance_dial();
  void open_control(std::shared_ptr<net::Socket> socket);
  void open_tcp(std::shared_ptr<net::Socket> socket, std::optional<Incarnation> dialled = {});
  bool on_wireup(const ControlHeader& header, Bytes body);
  void propose_next();
  void give_up_transport(std::string_view why);
  Status open_path(std::uint8_t transport);
  void on_proposal(std::uint8_t transport, Bytes address);
  void probe();
  void settle(std::size_t probe_written);
  void switch_to_tcp();

  Time step();
  Time watch_path();
  void on_pong();
  void say(ControlHeader::Kind kind, Bytes body = {});
  void deliver(Sink& sink, Bytes bytes);

  StreamSet& set_;
  Contact contact_;
  State state_ = State::answering;
  std::optional<net::Dial> dial_;
  std::shared_ptr<net::Socket> socket_;
  std::optional<ControlChannel> control_;
  std::unique_ptr<Path> path_;
  tcp::TcpPath* tcp_path_ = nullptr;
  Writer writer_{set_, *this};
  FrameReader frames_;

  // Choosing a transport.
  std::uint8_t transport_ = 0;
  std::uint8_t untried_ = 0;
  bool dialled_ = false;
  std::size_t probe_left_ = 0;  // To be written by the dialler, or dropped by the other side.
  std::string passed_over_;

  // Receiving from a NIC.
  std::vector<std::byte> backlog_;  // What came while the engine was not polling.
  std::uint64_t received_ = 0;

  // Watching for a NIC's path that has stopped carrying while the peer is well.
  Time next_watch_ = never;
  std::uint64_t progress_seen_ = 0;
  Duration stalled_{};
  bool pinged_ = false;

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
