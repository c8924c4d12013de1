#pragma once

#include "engine/core.hpp"

namespace sennit::detail {

/// The target's side of puts, gets and atomics. A request is checked in full before it changes a byte.
class RmaTarget {
 public:
  RmaTarget(Core& core, Regions& regions, ZeroCopy& zero_copy)
      : core_(core), regions_(regions), zero_copy_(zero_copy) {}

  /// These are false if the frame breaks the protocol. They throw std::bad_alloc.
  [[nodiscard]] bool on_request(Channel& channel, Bytes frame);
  [[nodiscard]] static bool on_ranges(Channel& channel, Bytes frame);
  [[nodiscard]] bool on_put_end(Channel& channel, const wire::PutEnd& end);
  /// For the slices of a put.
  Sink::Placement place(Channel& channel, Slice slice, std::size_t size);
  static void on_placed(Channel& channel, std::size_t size);
  /// Scatters a batch's slice from where the link has it. False if it is no batch's, and nothing happened.
  bool unpack(Channel& channel, Slice slice, Bytes bytes);

  /// Writes the queued replies.
  void advance(Channel& channel);
  /// Returns the credit for notices once the user has caught up with them.
  void tick();
  void hold_notices(bool on) { holding_notices_ = on; }
  /// Forgets what the peer has asked for.
  void drop(Channel& channel);

  // Zero copy: this endpoint reads a put's bytes, and the initiator a reply's.
  void on_rts(Channel& channel, const wire::RmaRts& rts);
  void on_rdma_read(Channel& channel, bool whole);
  static void on_fin(Channel& channel, const wire::RmaFin& fin);
  /// Stops the links from touching a region that is about to be revoked.
  void recall(Key key);

  /// False only for a request that touches nothing but unattended memory, with no notice unless it is a
  /// batch.
  [[nodiscard]] bool needs_program(Bytes frame) const;
  [[nodiscard]] static bool needs_program(const Incoming& incoming);
  /// Gives the peer a window or a remote key, if its link can, so that later operations bypass this engine.
  /// Returns whether it has one, or will.
  bool share(Channel& channel, const Grant& grant);

 private:
  bool on_fetch(Channel& channel, const wire::Request& request, Bytes body);
  bool on_other(Channel& channel, const wire::Request& request, Bytes frame);
  void count(const Grant& grant);
  void check(Incoming& incoming) const;
  bool on_atomic(Channel& channel, Incoming& incoming, Bytes body);
  void finish(Channel& channel, Incoming& incoming);
  void notify(Channel& channel, const Incoming& incoming, bool done);
  // In target_batches.cpp, with on_ranges() and unpack().
  bool on_batch(Channel& channel, Incoming& incoming, Bytes body);
  void acknowledge(Channel& channel, Errc status);
  bool reply(Channel& channel, const Grant& source);
  bool reply_from_gpu(Channel& channel, const Grant& source);
  Response& queue(Channel& channel);
  static void fail_late(Channel& channel);
  void end_read(Channel& channel, bool whole);
  bool write(Channel& channel, Response& response);

  Core& core_;
  Regions& regions_;
  ZeroCopy& zero_copy_;
  Pool<Response> responses_;
  bool holding_notices_ = false;
  std::set<Peer> zero_copy_peers_;  // Those that may have a pin or an RDMA read open.
};

}  // namespace sennit::detail
