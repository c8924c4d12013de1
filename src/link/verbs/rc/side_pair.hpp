#pragma once

#include "link/verbs/rc/rc.hpp"

namespace sennit::detail::verbs {

/// A queue pair for work on the peer's memory, and the other end of the peer's own.
///
/// A revoked key breaks the pair that uses it, and only destroying a pair stops its work. So such work has
/// its own pairs, made on demand through the control channel, and the stream never suffers.
class SidePair {
 public:
  enum class Lane : std::uint16_t { reads, offload, stream };  ///< The last is for the stream's own pair.
  enum class News : std::uint8_t { none, connected, refused };

  SidePair(RcTransport& transport, Path::Owner& owner, Lane lane)
      : transport_(transport), owner_(owner), lane_(lane) {}

  /// Does nothing if it has asked already. Throws std::bad_alloc.
  Status ask(RcPair::Handler& handler, std::size_t depth);
  /// Ignores other lanes' messages. Throws std::bad_alloc.
  News on_control(Bytes bytes);
  /// Null until it is connected.
  [[nodiscard]] RcPair* get() const { return connected_ ? own_.get() : nullptr; }
  void reset() {
    own_.reset();
    connected_ = false;
  }
  /// Of the peer's PinnedBuffers.
  [[nodiscard]] std::uint32_t guard_key() const { return guard_key_; }

 private:
  RcTransport& transport_;
  Path::Owner& owner_;
  std::unique_ptr<RcPair> own_;
  std::unique_ptr<RcPair> serving_;
  std::uint64_t generation_ = 0;
  std::uint32_t guard_key_ = 0;
  Lane lane_;
  bool connected_ = false;
};

}  // namespace sennit::detail::verbs
