#pragma once

#include <memory>

#include "link/path.hpp"

namespace sennit::detail::stream {

/// The transports, best first. Control messages name them by their places here, and TCP is the last.
inline constexpr std::span<const LinkKind> transport_kinds{
    std::ranges::find(link_kinds, Contact::has_rc, &LinkKind::bit), link_kinds.end()};
inline constexpr std::uint8_t tcp_transport = transport_kinds.size() - 1;

/// The transports before TCP. Null where an endpoint has none.
using Nics = std::array<std::unique_ptr<Transport>, tcp_transport>;

/// `links` has the Contact's bit for each.
std::uint8_t best_transport(std::uint8_t links);

/// The order in which a dialler tries paths: each transport's pairs of ports, and then TCP.
///
/// A stream never comes back from a lesser transport, and an outage of a few seconds is routine on a fabric.
/// So one that has lost its path tries the same transport for half of the timeout before it takes another.
class PathSearch {
 public:
  enum class Step : std::uint8_t { propose, pause, use_tcp, give_up };

  explicit PathSearch(std::uint8_t links = 0) : links_(links), untried_(links) {}

  /// After a path of this transport has been left. Unless the stream has `moved` since the last time, the
  /// outage is the same one.
  void begin_again(std::uint8_t transport, bool moved);
  /// Time in which the peer was awake, and nothing got through.
  void add_outage(Duration span) { outage_ += span; }
  void note_failed_probe() { ++failed_probes_; }
  Step next(const Nics& nics, Duration timeout);

  // What is to be proposed.
  [[nodiscard]] std::uint8_t transport() const { return transport_; }
  [[nodiscard]] std::size_t attempt() const { return attempts_ - 1; }

 private:
  std::uint8_t links_;
  std::uint8_t untried_;
  std::uint8_t transport_ = tcp_transport;
  std::uint8_t lost_ = tcp_transport;
  std::size_t attempts_ = 0;  // On `transport_`.
  std::size_t failed_probes_ = 0;
  Duration outage_{};
  bool stuck_ = false;
};

}  // namespace sennit::detail::stream
