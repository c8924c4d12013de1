#pragma once

#include <list>
#include <map>

#include "link/listener.hpp"
#include "link/shm/ring/inbound.hpp"
#include "link/shm/ring/outbound.hpp"
#include "link/shm/run_directory.hpp"

namespace sennit::detail::shm {

/// Reaches the endpoints of the same user in the same network namespace or RunDirectory, through a ring each
/// way.
class ShmLink final : public Link {
 public:
  static Result<std::unique_ptr<Link>> open(const Host& host);
  explicit ShmLink(const Host& host) : host_(host), listener_(host, dormant_) {}

  [[nodiscard]] std::string_view name() const override { return "shm"; }
  Result<Route> connect(Peer peer, const Contact& contact) override;
  Result<std::unique_ptr<Allocation>> allocate(std::size_t size, bool sparse) override;
  void disconnect(Peer peer, Errc fate) override;
  [[nodiscard]] bool backlogged() const override { return postponed_ || listener_.resting(); }
  void accept_pending() override;
  [[nodiscard]] bool receiving_from(Peer peer) const override;
  bool pull(Peer peer, const RemoteBuffer& from, std::uint64_t offset, MutableBytes into) override;
  bool poll() override;
  void look_closely() override;
  Time tick(Time now) override;
  bool arm() override;
  void disarm() override;

 private:
  static constexpr std::size_t rings_always_scanned = 8;

  struct LocalPeer;

  /// One of a local peer's descriptors.
  struct Signal final : Reactor::Handler {
    explicit Signal(LocalPeer& whose) : local(whose) {}
    void on_ready(std::uint32_t events) override;

    LocalPeer& local;
    bool raised = false;
  };

  /// Scanning a ring costs every poll a little, so with many rings the quiet ones are left to the doorbell.
  enum class Scan : std::uint8_t {
    active,
    dozing,  ///< The doorbell has been asked for, but the writer may not have seen that yet.
    parked,
  };

  struct LocalPeer {
    LocalPeer(ShmLink& owner, Peer name) : link(owner), peer(name) {}

    ShmLink& link;
    Peer peer;
    std::unique_ptr<Outbound> outbound;
    std::optional<Incarnation> calling;  ///< The outbound ring's socket has yet to be connected to this.
    bool elsewhere = false;              ///< It is in another network namespace.
    std::unique_ptr<Inbound> inbound;
    Scan scan = Scan::active;
    std::uint64_t position_seen = 0;
    pid_t pid = 0;
    Fd process;  ///< Only while descriptors are plentiful.
    Signal outbound_signal{*this};
    Signal inbound_signal{*this};
    Signal process_signal{*this};
    bool scheduled = false;
    bool retry_inbound = false;  ///< These two sockets are out of the reactor until the next retry.
    bool retry_outbound = false;
    bool ended = false;
    bool dismissed = false;  ///< What is left on the outbound ring's socket is of no use.
    bool pull_denied = false;
    bool gives_way = false;  ///< If both have dialled, it is this endpoint that gives up its socket.
  };

  /// A connection whose ring has not come yet, or could not be mapped.
  struct Caller final : Reactor::Handler {
    explicit Caller(ShmLink& owner) : link(owner) {}
    void on_ready(std::uint32_t /*events*/) override { due = link.callers_due_ = true; }

    ShmLink& link;
    SharedSocket socket;
    pid_t pid = 0;
    std::optional<Incarnation> from;  ///< If it has said so ahead of its ring.
    bool due = true;
  };

  LocalPeer& local(Peer peer);
  void schedule(LocalPeer& local);
  void watch_inbound(LocalPeer& local);
  void watch_outbound(LocalPeer& local);
  void watch_process_of(LocalPeer& local, pid_t pid);
  void check_processes();
  Status listen_in_run_directory();
  Status find_elsewhere(const Contact& contact);
  Status call(const Fd& socket, const Incarnation& peer, bool elsewhere, std::optional<pid_t>& answered);
  void on_answered(LocalPeer& local, pid_t pid);
  void accept_callers();
  void greet_callers();
  void greet_all_callers();
  bool greet(Caller& caller);
  void dismiss(Caller& caller);
  SharedSocket socket_from(Peer peer, const Incarnation& incarnation) const;
  void give_up_spare_socket(LocalPeer& local);
  void read_outbound_socket(LocalPeer& local);
  void serve();
  void serve(LocalPeer& local);
  void read_inbound_socket(LocalPeer& local);
  void drop_inbound(LocalPeer& local);
  void postpone(const Fd& socket);
  void retry();
  void retry(LocalPeer& local);
  void note_congestion(Time now);
  void set_scan(LocalPeer& local, Scan scan);
  [[nodiscard]] bool needs_attention() const {
    return listener_.has_pending() || callers_due_ || !scheduled_.empty();
  }
  std::span<Inbound*> hot_rings() { return std::span(scanned_).first(scanned_.size() - cool_); }
  bool poll_fully();
  bool read(std::span<Inbound*> inbounds);
  void try_a_cool_ring();
  void cool_rings(Time now);
  void park_quiet_rings();
  bool wake_blocked();

  Host host_;
  std::unique_ptr<RunDirectory> run_directory_;
  Listener listener_;
  OutboundSet outbounds_;
  std::map<Peer, LocalPeer> peers_;
  std::vector<Inbound*> scanned_;
  std::size_t cool_ = 0;  // The last so many of `scanned_` are quiet, and are polled in turn.
  std::size_t next_cool_ = 0;
  std::uint64_t polls_ = 0;  // Since `last_cooling_`.
  Time last_cooling_{};
  std::vector<LocalPeer*> scheduled_;
  std::list<Caller> callers_;
  bool callers_due_ = false;
  std::size_t parked_ = 0;
  bool postponed_ = false;
  bool complained_ = false;
  bool pull_denial_logged_ = false;
  bool run_directory_advised_ = false;
  bool armed_ = false;
  Time next_retry_{};
  Time next_parking_{};
  Time congested_since_ = never;
  std::size_t files_passed_seen_ = 0;
  bool congestion_logged_ = false;
  bool unwatched_processes_ = false;
  Time next_process_check_{};
  Peer last_checked_{};
};

}  // namespace sennit::detail::shm
