#pragma once

#include <functional>

#include "base/os/reactor.hpp"
#include "sennit/snapshot.hpp"

namespace sennit::detail {

/// What the abstract name of every inspect socket starts with.
inline constexpr std::string_view inspect_socket_prefix = "sennit/inspect/";

/// The socket at which an endpoint gives its snapshot to any process of its own user that connects. It reads
/// nothing, and needs no thread: it answers when the endpoint looks at its descriptors.
class InspectSocket final : Reactor::Handler {
 public:
  InspectSocket(Reactor& reactor, std::function<Snapshot()> take_snapshot)
      : reactor_(reactor), take_snapshot_(std::move(take_snapshot)) {}
  InspectSocket(const InspectSocket&) = delete;
  InspectSocket& operator=(const InspectSocket&) = delete;
  ~InspectSocket() { reactor_.forget(socket_); }

  /// `unique` keeps its name from being another's, or guessed.
  Status open(std::uint64_t unique);

 private:
  void on_ready(std::uint32_t events) override;

  Reactor& reactor_;
  std::function<Snapshot()> take_snapshot_;
  Fd socket_;
};

}  // namespace sennit::detail
