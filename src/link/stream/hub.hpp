#pragma once

#include <list>
#include <set>

#include "link/net/acceptor.hpp"
#include "link/stream/service.hpp"
#include "link/stream/stream.hpp"

namespace sennit::detail::nic {

/// The transports, best first. The lifeline's Notes name them by their places here.
struct TransportKind {
  std::string_view name;
  std::uint8_t offer;
};
inline constexpr std::array<TransportKind, 4> transport_kinds{
    {{"rc", Contact::has_rc}, {"ud", Contact::has_ud}, {"ofi", Contact::has_ofi}, {"tcp", Contact::has_tcp}}};
inline constexpr std::uint8_t last_resort = transport_kinds.size() - 1;
/// Null where an endpoint has none.
using Transports = std::array<std::unique_ptr<Transport>, transport_kinds.size()>;

/// Wakes the endpoint, and one of its links, from the service thread.
class Bell final : Reactor::Handler {
 public:
  Bell() = default;
  Bell(const Bell&) = delete;
  Bell& operator=(const Bell&) = delete;
  ~Bell();

  Status hang(Reactor& reactor, bool& dormant);
  void ring() const;

  bool rung = false;  ///< For the endpoint's thread.

 private:
  void on_ready(std::uint32_t events) override;

  Reactor* reactor_ = nullptr;
  bool* dormant_ = nullptr;
  Fd event_;
};

/// All that the endpoint's thread and the service thread share: the port, the transports and the streams.
/// Every function needs the Service's lock.
class Hub final : Service::Work {
 public:
  Hub(const Host& endpoint, Reactor sockets, Transports opened);

  Status listen(std::vector<Fd> sockets) { return acceptor_.listen(std::move(sockets)); }
  [[nodiscard]] bool backlogged() const { return acceptor_.backlogged(); }
  Stream& add_stream(const Contact& contact);
  void remove(Stream& stream);

  /// Takes in every caller whose hello has come.
  void admit();
  /// Polls the transports once, and tends the streams. With a sink, frames go straight to it.
  bool turn(Sink* sink = nullptr);
  /// Polls until all that had come has been seen.
  void drain();
  Time tick(Time now);
  /// When the service thread means to tick next.
  [[nodiscard]] Time due_as_served() const { return due_as_served_; }

  /// Has the stream tended in the next turn.
  void schedule(Stream& stream) {
    if (!std::exchange(stream.stirred, true)) stirred_.push_back(&stream);
  }
  void tend_stirred();
  /// Has the endpoint's thread look at the stream.
  void raise(Stream& stream);
  [[nodiscard]] bool any_raised() const { return !raised_.empty(); }
  template <typename Visitor>
  void for_each_raised(Visitor visit) {
    // NOLINTNEXTLINE(modernize-loop-convert): a visit can add to them.
    for (std::size_t i = 0; i < raised_.size(); ++i) visit(*raised_[i]);
  }
  /// Null if there is none.
  Stream* take_raised();

  /// While the transports are being polled nothing may be written to them.
  [[nodiscard]] bool polling() const { return polling_; }
  [[nodiscard]] Sink* sink() const { return sink_; }

 private:
  Reactor sockets_;

 public:
  Host host;  ///< Its reactor is the service thread's.
  Transports transports;
  Bell stream_bell;
  Bell caller_bell;
  std::list<tcp::Caller> callers;  ///< For the TCP link.
  std::set<std::uint64_t> astray;  ///< The places that no NIC has turned out to reach.
  /// Where the endpoint's thread composes a frame.
  std::array<std::byte, sizeof(tcp::Prefix) + max_reserved_frame + grain> scratch{};

 private:
  void hear() override;
  Duration serve(std::span<pollfd, Service::max_descriptors> descriptors) override;
  bool poll_carriers(Sink* sink);
  void welcome(const tcp::Caller& caller);

  bool dormant_ = false;  // The porch needs one to clear, but a hub is always served.
  tcp::Acceptor acceptor_{host, dormant_};
  // Each of these three has room for every stream.
  std::vector<Stream*> stirred_;
  std::vector<Stream*> timed_;
  std::vector<Stream*> raised_;
  std::list<Stream> streams_;
  Time next_due_ = never;
  Time due_as_served_ = never;
  Sink* sink_ = nullptr;
  bool polling_ = false;

 public:
  Service service{*this, sockets_};  // Last, so that its thread ends first.
};

}  // namespace sennit::detail::nic
