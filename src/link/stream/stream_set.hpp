#pragma once

#include <algorithm>
#include <map>
#include <set>

#include "link/net/acceptor.hpp"
#include "link/stream/service_thread.hpp"
#include "link/stream/stream.hpp"
#include "link/tcp/poller.hpp"

namespace sennit::detail::stream {

/// All that the endpoint's thread and the service thread share: the port, the transports and the streams,
/// with the lists of those that need attention. A function needs the lock unless it says otherwise.
class StreamSet final : ServiceThread::Work {
 public:
  /// With NICs, the service thread must answer callers, so the port and the control channels are in
  /// `sockets`, a reactor of its own. Without, the port is the endpoint's thread's. The last two are the
  /// link's.
  StreamSet(const Host& endpoint, Nics opened, std::optional<Reactor> sockets, std::atomic<bool>& dormant,
            Urgency& urgency);

  // These need no lock.
  [[nodiscard]] bool has_nics() const { return sockets_.has_value(); }
  Reactor& control_reactor() { return sockets_ ? *sockets_ : host.reactor; }
  /// Whether some stream may be scheduled or have news, or a caller may be waiting.
  [[nodiscard]] bool busy() const { return busy_.load(std::memory_order_relaxed); }
  /// Changes with each poll, and when the program pauses for long enough that the service thread steps in.
  [[nodiscard]] std::uint64_t burst() const { return burst_.load(std::memory_order_relaxed); }
  void end_burst() { burst_.store(burst() + 1, std::memory_order_relaxed); }

  Stream& add(const Contact& contact);
  /// On the endpoint's thread, before a stream is given a peer. Throws std::bad_alloc.
  void prepare_to_report();
  void remove(Stream& stream);
  /// For a stream that this side begins. The peer's are of the other parity.
  std::uint32_t next_id(const Contact& peer) {
    return 2 * ++streams_begun_ + (host.self.contact.incarnation < peer.incarnation ? 1 : 0);
  }
  /// The stream that a caller has come for, or null.
  Stream* find_named(const Hello& hello);
  /// The first of the streams with that endpoint that is `wanted`, or null.
  template <typename Predicate>
  Stream* find(const Incarnation& peer, Predicate wanted) {
    for (auto [each, end] = streams_.equal_range(peer); each != end; ++each) {
      if (wanted(each->second)) return &each->second;
    }
    return nullptr;
  }
  /// With NICs, the service thread accepts them.
  [[nodiscard]] bool has_callers_to_accept() const { return !has_nics() && acceptor.has_pending(); }
  /// Takes in every caller whose hello has come. Those that ask for a wire-up are answered, and the rest are
  /// left in `callers`.
  void accept();

  /// Polls the NICs once, and advances the streams that are scheduled. With a sink, frames go straight to it.
  bool poll(Sink* sink = nullptr);
  /// Polls the NICs until all that had come has been seen.
  void drain();
  /// While the NICs are being polled, nothing may be written to them.
  [[nodiscard]] bool polling() const { return polling_; }
  [[nodiscard]] Sink* sink() const { return sink_; }
  Time tick(Time now);

  /// Has the stream advanced in the next poll.
  void schedule(Stream& stream);
  void advance_scheduled();
  [[nodiscard]] const std::vector<Stream*>& scheduled() const { return scheduled_; }
  /// Those that wait for a time, which every stream with a clogged TCP path does.
  [[nodiscard]] const std::vector<Stream*>& timed() const { return timed_; }

  // For the endpoint's thread.
  /// Calls Stream::mend(), now and whenever that asks.
  void mend(Stream& stream, Time now);
  Time mend_due(Time now);
  void await_release(Stream& stream);
  /// Those whose engine waits for a loan's release. It needs no lock.
  std::vector<Stream*>& lenders() { return lenders_; }

  /// Has the endpoint's thread tell the engine of the stream, and wakes it for that.
  void note_news(Stream& stream);
  [[nodiscard]] bool has_news() const { return !news_.empty(); }
  [[nodiscard]] const std::vector<Stream*>& news() const { return news_; }
  /// Null if there is none.
  Stream* take_news();
  /// The endpoint's thread has dealt with what it found.
  void update_busy() { busy_.store(!scheduled_.empty() || has_news(), std::memory_order_relaxed); }

 private:
  std::optional<Reactor> sockets_;

 public:
  Host host;
  Nics nics;
  tcp::Poller tcp;
  net::Acceptor acceptor;
  std::list<net::Caller> callers;
  std::set<std::uint64_t>
      hosts_without_rdma;  ///< By Contact::place: those that no NIC has turned out to reach.

 private:
  void serve_sockets() override;
  Duration serve(std::span<pollfd, ServiceThread::max_descriptors> descriptors) override;
  bool poll_nics(Sink* sink);
  bool answer_wireup(const net::Caller& caller, bool crossed);
  void wake_endpoint();

  std::atomic<bool>& dormant_;
  std::atomic<bool> busy_{false};
  std::atomic<std::uint64_t> burst_{1};
  // Each of these has room for every stream.
  std::vector<Stream*> scheduled_;
  std::vector<Stream*> timed_;
  std::vector<Stream*> news_;
  std::vector<Stream*> mending_;
  std::vector<Stream*> lenders_;
  std::multimap<Incarnation, Stream> streams_;
  std::list<net::Caller> crossed_;  // They are waiting for this side's own dial to be answered.
  std::uint32_t streams_begun_ = 0;
  Time next_due_ = never;
  Time service_due_ = never;  // When the service thread means to tick next.
  Sink* sink_ = nullptr;
  bool polling_ = false;

 public:
  ServiceThread service;  // Last, so that its thread ends first.
};

}  // namespace sennit::detail::stream
