#pragma once

#include "link/verbs/rc/rc.hpp"

namespace sennit::detail::verbs {

/// A queue pair for operations on the peer's memory, and the other end of the peer's own.
///
/// A revoked key breaks the pair that uses it, and with it the answers to atomics that have been done. So
/// each direction has its own pair, made on demand through the control channel, and the stream never suffers.
class SidePair {
 public:
  struct News {
    bool refused = false;
    bool closed = false;
    /// Once it is closed: the first packet that the peer's NIC has not carried out, if it can say.
    std::optional<std::uint32_t> next_packet{};
  };

  SidePair(RcTransport& transport, Path::Owner& owner) : transport_(transport), owner_(owner) {}

  /// Does nothing if it has asked already. These three throw std::bad_alloc.
  Status ask(RcPair::Handler& handler, std::size_t depth);
  /// After reset(): has the peer close its end, and say how far it got.
  void close_far_end();
  News on_control(Bytes bytes);
  /// Null until it is connected.
  [[nodiscard]] RcPair* get() const { return connected_ ? own_.get() : nullptr; }
  void reset() {
    own_.reset();
    connected_ = false;
  }
  void stop_serving() { serving_.reset(); }

 private:
  RcTransport& transport_;
  Path::Owner& owner_;
  std::unique_ptr<RcPair> own_;
  std::unique_ptr<RcPair> serving_;
  std::uint64_t generation_ = 0;
  bool connected_ = false;
};

}  // namespace sennit::detail::verbs
