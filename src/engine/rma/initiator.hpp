#pragma once

#include "engine/send/send_table.hpp"

namespace sennit::detail {

/// The initiator's side of puts, gets and atomics.
///
/// They go out in order with the messages, and the target does them in that order. One that returns nothing
/// ends with the ack that covers it. The others are answered in order, so replies need no names.
class RmaInitiator {
 public:
  RmaInitiator(Core& core, SendTable& sends, ZeroCopy& zero_copy)
      : core_(core), sends_(sends), zero_copy_(zero_copy) {}

  /// False if the send must wait, perhaps with a part of it written.
  bool write(Send& send, bool streamed);
  /// The same for a batch on a region that is mapped here.
  bool copy_mapped(Send& send);

  /// The fast path of a get or a fetching atomic: writes first, then makes the Send. If false, did nothing.
  bool fetch_at_once(Peer peer, const wire::Request& request, std::span<const Bytes> operands,
                     std::span<const MutableBytes> results, const RemoteOptions& options);

  /// These are false if the frame breaks the protocol.
  [[nodiscard]] bool on_refused(Channel& channel, const wire::Refused& refused);
  [[nodiscard]] bool on_reply(Channel& channel, Bytes frame);
  /// Before a get to a GPU. Throws std::bad_alloc.
  void expect_packed() { landing_.resize(packed_part); }
  /// For the slices of a reply.
  Sink::Placement place(Channel& channel, Slice slice, std::size_t size);
  void on_placed(Channel& channel, std::size_t size);
  /// Takes a slice for a batch or a GPU from where the link has it. False for any other, and nothing
  /// happened.
  bool unpack(Channel& channel, Slice slice, Bytes bytes);

  // Zero copy: the target reads a put's bytes, and this endpoint a reply's.
  static void on_fin(Channel& channel, const wire::RmaFin& fin);
  void on_rts(Channel& channel, const wire::RmaRts& rts);
  void on_rdma_read(Channel& channel, bool whole);

 private:
  static bool write_request(Send& send, bool streamed);
  static bool list_ranges(Send& send);
  bool stream(Send& send);
  void end_read(Channel& channel, Send& get, bool whole);

  Core& core_;
  SendTable& sends_;
  ZeroCopy& zero_copy_;
  std::vector<std::byte> landing_;  // Where a link reads a slice for a GPU.
};

}  // namespace sennit::detail
