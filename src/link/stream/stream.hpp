#pragma once

#include <list>

#include "link/net/dial.hpp"
#include "link/stream/framing.hpp"
#include "link/stream/lifeline.hpp"
#include "link/stream/outlet.hpp"

namespace sennit::detail::nic {

/// One connection, in both directions: a lifeline, the path that its two ends have agreed on, and the bytes
/// that have come by it. Either thread drives it, with the Service's lock.
class Stream final : Path::Owner, Lifeline::Listener {
 public:
  Stream(Hub& hub, const Contact& contact) : hub_(hub), contact_(contact) {}

  // Wire-up, in stream_wireup.cpp.
  /// `links` are the transports to try. Fails if it is known at once that nothing listens.
  Status dial(std::vector<tcp::Candidate> candidates, std::uint8_t links);
  void answer(std::shared_ptr<tcp::Socket> socket);
  /// It is being dialled, and the peer cannot know of it yet.
  [[nodiscard]] bool unheard() const { return dial_ && dial_->state() == tcp::Dial::State::connecting; }

  /// Does what is due. Returns when it is next needed.
  Time advance() noexcept;
  /// Tells the engine all that has happened, on the engine's thread.
  void report(Sink& sink);
  /// Only which fetches and RDMA operations have ended.
  void report_path(Sink& sink);
  void hang_up() noexcept;
  /// The engine has given the peer up before.
  void refuse() { fate_ = Errc::peer_unreachable; }

  /// The endpoint is closing, and the frame that says so may never get through.
  void leave() { leaving_ = true; }

  [[nodiscard]] const Contact& contact() const { return contact_; }
  /// Whether the peer dialled, and the engine has yet to be told.
  bool take_hello() { return std::exchange(hello_untold_, false); }
  [[nodiscard]] bool ended() const { return state_ == State::ended; }
  [[nodiscard]] bool end_reported() const { return end_reported_; }
  /// Of the transport that it has, or is trying.
  [[nodiscard]] std::string_view name() const;
  /// Makes it the one that the engine writes to.
  Connection& use_outlet();

  Peer peer = any_peer;

  // The Hub's.
  std::list<Stream>::iterator place;
  Time due = never;
  bool stirred = false;
  bool timed = false;
  bool raised = false;

 private:
  enum class State : std::uint8_t {
    dialling,
    offering,   ///< The dialler awaits the other's card.
    proving,    ///< It awaits the ack of its probe.
    answering,  ///< The other awaits an offer, or the word that the last one is settled.
    open,
    ending,  ///< The lifeline has ended. What the NIC has taken in may not be visible yet.
    ended,
  };
  /// The dialler's first bytes on a path. They are as long as the longest packet, to prove the MTU too.
  static constexpr std::size_t probe_size = 4096;

  void on_bytes(Bytes bytes) override;
  [[nodiscard]] bool full() const override;
  void schedule() override;
  void send_control(Bytes note) override { say(Note::Kind::path, note); }
  void raise() override;
  void on_control(const Note& note, Bytes body) override;

  Time advance_dial();
  void offer_next();
  void give_up_carrier(std::string_view why);
  Status open_path(std::uint8_t transport);
  void on_offer(std::uint8_t transport, Bytes local_address);
  void on_accept(Bytes local_address);
  void prove();
  void settle();

  Time step();
  Time review();
  void on_pong();
  void say(Note::Kind kind, Bytes body = {});
  void deliver(Sink& sink, Bytes bytes);
  void end(Errc how);

  Hub& hub_;
  Contact contact_;
  State state_ = State::answering;
  std::optional<tcp::Dial> dial_;
  std::optional<Lifeline> line_;
  std::unique_ptr<Path> path_;
  Outlet outlet_{hub_, *this};
  std::uint8_t transport_ = 0;
  std::uint8_t untried_ = 0;
  bool dialled_ = false;
  bool leaving_ = false;
  std::size_t probe_left_ = 0;  // To be written by the dialler, or dropped by the other.
  std::string passed_over_;

  std::vector<std::byte> backlog_;  // What came while the engine was not polling.
  tcp::FrameReader frames_;
  std::uint64_t received_ = 0;

  // Watching for a path that has stopped carrying while the peer is well.
  Time next_review_ = never;
  std::uint64_t progress_seen_ = 0;
  Duration stalled_{};
  bool pinged_ = false;

  // For report().
  std::string_view name_told_;  // Blank unless the engine writes to it.
  bool hello_untold_ = false;
  bool writable_ = false;
  bool end_reported_ = false;
  Errc fate_ = Errc::ok;
  Time ends_at_ = never;
};

}  // namespace sennit::detail::nic
