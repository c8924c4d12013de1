#pragma once

#include "job.hpp"

namespace sennit::shmem {

/// One round of a collective: messages to and from members of a team, which all end together.
///
/// Collectives use messages, and not puts, so that they need no symmetric work space and know whom they wait
/// for.
class Step {
 public:
  explicit Step(const Team& team) : job_(job()), team_(team) {}

  Step& send(int member, std::span<const Bytes> pieces);
  Step& receive(int member, std::span<const MutableBytes> pieces);
  Step& send(int member, Bytes bytes) { return send(member, {&bytes, 1}); }
  Step& receive(int member, MutableBytes room) { return receive(member, {&room, 1}); }
  /// Fails if any member does, since those that it waits for may then have given up.
  Outcome finish();

 private:
  Job& job_;
  const Team& team_;
  Batch batch_;
  Outcome outcome_;
  int source_ = -1;  // Of the last receive.
};

}  // namespace sennit::shmem
