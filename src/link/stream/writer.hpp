#pragma once

#include "link/tcp/tcp_path.hpp"

namespace sennit::detail::stream {

class Stream;
class StreamSet;

/// Writes the frames for one peer to a path, as the records of framing.hpp.
///
/// The first frames after a poll leave at once. Later ones wait in a buffer, and leave together when they
/// make a batch, at the next poll, or when the service thread finds them within a millisecond. The buffer
/// also holds what is written before there is a path, and what the path has no room for.
///
/// The Connection's functions take the link's lock. The others need it held.
class Writer final : public Connection {
 public:
  Writer(StreamSet& set, Stream& stream) : set_(set), stream_(stream) {}

  std::byte* reserve(std::size_t size, FrameClass frame_class) override;
  void commit(std::size_t size, FrameClass frame_class) override;
  bool send(Bytes header, std::span<const Bytes> body) override;
  std::size_t send_slice(Slice slice, Bytes bytes) override { return write_slice(slice, bytes, false); }
  std::size_t lend_slice(Slice slice, Bytes bytes) override { return write_slice(slice, bytes, true); }
  std::size_t pack_slice(Slice slice, const Packer& bytes) override;
  bool has_released(std::uint64_t loan) noexcept override;
  void release(std::uint64_t loan) noexcept override;
  void abandon(std::uint64_t loan) noexcept override;
  std::vector<RailState> rails() override;
  bool takes_at_once(std::size_t size) override;
  std::unique_ptr<PinnedBuffer> pin(Bytes bytes, RegisteredMemory* memory) noexcept override;
  std::unique_ptr<RdmaRead> start_read(const RemoteBuffer& from, const ReadTarget& into,
                                       std::uint64_t transfer) noexcept override;
  bool register_region(MutableBytes memory, const Terms& terms,
                       std::unique_ptr<MemoryRegion>& region) override;
  bool post_rdma(const RdmaOp& op) noexcept override;
  bool payload_drained() override { return has_arrived(payload_end_); }
  bool drained() override { return has_arrived(accepted_); }

  /// Only on the endpoint's thread, as the engine reads it without the lock.
  void set_traits(bool on_tcp);
  /// Gives it its path, to which `lead` bytes of the wire-up have been written already.
  void attach(Path& path, std::uint64_t lead);
  /// Takes it away again.
  void detach();
  /// After that: has it write again the path's last bytes, as far as the peer has not `received` them. False
  /// if the peer lacks more than those. Throws std::bad_alloc.
  bool rewind(Bytes unconfirmed, std::uint64_t received);
  /// Nothing more will leave.
  void shut() { shut_ = true; }
  /// The peer has said how many bytes it got.
  void note_received(std::uint64_t bytes) { received_ = std::min(bytes, accepted_); }

  /// Writes what is pending. Returns whether a write that was refused is now worth another try.
  bool push();
  /// Writes what is pending, unless that is only receipts or the path is full.
  void flush();
  /// Frees a large buffer that has not been used since the last call.
  void trim();

  // While the engine waits for a loan's release.
  /// For each poll. An idle sender copies the bytes rather than wait for the ack. Returns whether it is over.
  bool hasten_release();
  /// For each tick. A peer that does not read must not hold up a send that the kernel has taken.
  Time force_release(Time now);
  /// Whether hasten_release() would get on without the peer.
  [[nodiscard]] bool can_hasten_release() const { return flowing() && !refused_; }

 private:
  [[nodiscard]] std::size_t pending() const { return end_ - start_; }
  [[nodiscard]] bool has_path() const { return path_ != nullptr && !shut_; }
  [[nodiscard]] bool flowing() const { return has_path() && !clogged_ && !path_->clogged(); }
  [[nodiscard]] std::size_t room_for_slice(std::size_t wanted) const;
  bool make_room(std::size_t size, std::size_t most_pending);
  bool accept(std::size_t size, FrameClass frame_class);
  bool starts_burst();
  std::size_t slice_size(std::size_t wanted);
  std::size_t write_slice(Slice slice, Bytes bytes, bool lent);
  void write_long(const Slice* slice, Bytes header, std::span<const Bytes> body, bool lent = false);
  void commit_record(std::size_t size, FrameClass frame_class);
  void write_out(std::span<Bytes> pieces, bool now, bool lent = false);
  /// Null unless that is the path.
  [[nodiscard]] resume::ResumableStream* keeper() const;
  bool has_arrived(std::uint64_t end);

  StreamSet& set_;
  Stream& stream_;
  Path* path_ = nullptr;
  Path::Traits tuning_;

  Chunk buffer_;
  std::size_t start_ = 0;  // The pending bytes lie between these two.
  std::size_t end_ = 0;
  std::size_t promised_ = 0;  // Bytes of slices that takes_at_once() has agreed to.

  // Positions in the stream.
  std::uint64_t accepted_ = 0;
  std::uint64_t accepted_at_trim_ = 0;
  std::uint64_t payload_end_ = 0;
  std::uint64_t received_ = 0;
  std::uint64_t lead_ = 0;  // What makes a position in the path of one in the stream, modulo 2^64.

  // Loans are positions in the path.
  std::uint64_t awaited_loan_ = 0;
  std::uint64_t loan_seen_ = 0;
  Time awaited_since_ = never;

  // A burst is the frames that are written between two polls.
  std::uint64_t burst_ = 0;
  std::size_t burst_bytes_ = 0;
  Time long_burst_at_{};
  int burst_length_ = 0;
  bool streaming_ = false;  // The last burst was long and recent.

  bool urgent_ = false;   // More than receipts is pending.
  bool clogged_ = false;  // The path took less than it was given.
  bool refused_ = false;  // The engine waits for Sink::on_writable().
  bool shut_ = false;
};

}  // namespace sennit::detail::stream
