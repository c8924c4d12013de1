#pragma once

#include <atomic>
#include <map>

#include "link/resume/rail.hpp"
#include "link/resume/replay_log.hpp"
#include "sennit/operation.hpp"

namespace sennit::detail::resume {

/// A stream of bytes in both directions that outlives its connections, and uses several at once. It makes no
/// system call.
///
/// Each segment says where in the stream it belongs, and the receiver drops what it has had. So whenever a
/// rail is lost, the sender just goes back to the first byte that is not acknowledged, and what lies above
/// sees each byte once and in order.
///
/// One thread may read() while another writes. Only the reader may attach or detach a rail, and it must keep
/// the writer out meanwhile.
class ResumableStream {
 public:
  /// A write is refused while this many bytes are not acknowledged.
  static constexpr std::size_t window = 32 << 20;
  static constexpr std::size_t longest_write = 4 << 20;
  static constexpr std::size_t most_pieces = max_segments + 4;

  /// These differ only in the simulator.
  struct Sizes {
    std::size_t window = ResumableStream::window;
    std::size_t ack_interval = 3 << 19;  ///< Unless a segment that goes back carries the ack sooner.
    std::size_t stripe = 128 << 10;      ///< The longest segment while there are several rails.
    std::size_t least_borrowed = 16 << 10;
  };

  /// Takes the stream's bytes. Its functions may write, and throw std::bad_alloc.
  class Reader {
   public:
    virtual ReadBuffers plan(MutableBytes scratch) = 0;
    /// This many have gone to the planned `direct`.
    virtual void on_direct(std::size_t size) = 0;
    /// False if they break its protocol.
    virtual bool on_bytes(Bytes bytes) = 0;

   protected:
    ~Reader() = default;
  };

  ResumableStream(const Clock& clock, ChunkPool& pool) : ResumableStream(clock, pool, Sizes()) {}
  ResumableStream(const Clock& clock, ChunkPool& pool, const Sizes& sizes)
      : clock_(clock), pool_(pool), sizes_(sizes), log_(pool) {}

  // Rails.
  /// Throws std::bad_alloc.
  void reserve_rail() { rails_.reserve(rails_.size() + 1); }
  /// After reserve_rail().
  void attach(Rail& rail);
  /// Says `last`, unless the rail is in the middle of a segment, and writes to it no more.
  void close(Rail& rail, SegmentHeader::Kind last);
  /// The same for all, without going back.
  void close_all(SegmentHeader::Kind last);
  void detach(Rail& rail);

  // Writing, in sending.cpp.
  /// Takes all of the pieces, or none if it is clogged or out of memory. It may keep `first`, in which the
  /// first piece lies, and leave another chunk in its place. With `lent`, it keeps pointers to long pieces
  /// until has_released().
  bool write(std::span<const Bytes> pieces, Chunk* first = nullptr, bool lent = false);
  /// Writes what is waiting for room.
  void push();
  /// Sends an ack if one is due or, with `any`, if one would say something new.
  void acknowledge(bool any = false);
  [[nodiscard]] std::uint64_t written() const { return log_.end(); }
  [[nodiscard]] std::uint64_t acknowledged() const { return log_.begin(); }
  /// Whether write() would refuse, or something that it has taken is not with the kernel yet.
  [[nodiscard]] bool clogged() const;
  [[nodiscard]] std::size_t room() const;
  /// How many bytes are known to have reached the peer's host.
  std::uint64_t confirm();
  /// A connection has broken. It may have gone through a proxy, whose word is not the peer's.
  void doubt_confirmations() { confirmed_ = 0; }
  /// The most that confirm() has given.
  [[nodiscard]] std::uint64_t ever_confirmed() const { return std::max(ever_confirmed_, acknowledged()); }

  /// Whether it has let go of all that was lent before `position`.
  bool has_released(std::uint64_t position);
  /// Copies up to `most` of those bytes.
  void release(std::uint64_t position, std::size_t most, ReplayLog::Copy careful = nullptr);
  /// Lets go of them without reading them.
  void abandon(std::uint64_t position) { log_.drop_borrowed(position); }
  /// Whether it has to repeat bytes that it could not keep.
  [[nodiscard]] bool lacks_bytes() const { return lacks_bytes_; }
  void trim();

  // Reading, in receiving.cpp.
  struct Reading {
    bool worked = false;
    bool unfinished = false;  ///< There may be more, which no descriptor will announce.
    bool rail_ended = false;
    bool corrupt = false;
  };
  /// Reads a bounded amount. Throws std::bad_alloc, after which the stream is of no use.
  Reading read(Reader& reader, MutableBytes scratch);
  [[nodiscard]] std::uint64_t received() const { return received_.load(std::memory_order_relaxed); }
  [[nodiscard]] bool ack_is_due() const {
    return received() - ack_sent_.load(std::memory_order_relaxed) >= sizes_.ack_interval ||
           ack_wanted_.load(std::memory_order_relaxed);
  }
  /// Whether the peer has ended the stream, and all of it has been read.
  [[nodiscard]] bool finished() const { return received() >= last_; }

 private:
  void collect_acks();
  void stop_writing(Rail& rail);
  void go_back();
  Rail* choose_rail(std::size_t size);
  void begin_segment(Rail& rail, std::size_t size, SegmentHeader::Kind kind = SegmentHeader::Kind::data);
  bool put(Rail& rail, std::span<const Bytes> body);
  void finish_segment(Rail& rail);
  bool say(Rail& rail, SegmentHeader::Kind kind);

  bool read_once(Rail& rail, Reader& reader, MutableBytes scratch, Reading& reading);
  bool parse(Rail& rail, Reader& reader, Bytes bytes);
  bool on_header(Rail& rail, const SegmentHeader& header);
  bool deliver(Reader& reader, std::uint64_t offset, Bytes bytes);
  void hold(std::uint64_t offset, Bytes bytes);

  const Clock& clock_;
  ChunkPool& pool_;
  Sizes sizes_;
  std::vector<Rail*> rails_;  // The one for short segments first.

  // The writer's.
  ReplayLog log_;
  std::size_t open_rails_ = 0;
  std::uint64_t next_ = 0;      // The next byte to be given to a rail.
  std::uint64_t furthest_ = 0;  // The most that that has been.
  std::uint64_t confirmed_ = 0;
  std::uint64_t ever_confirmed_ = 0;
  std::uint64_t ack_requested_at_ = 0;
  bool lacks_bytes_ = false;

  // The reader's.
  std::map<std::uint64_t, std::vector<std::byte>> early_;  // What one rail has brought ahead of another.
  std::uint64_t last_ = UINT64_MAX;

  std::atomic<std::uint64_t> received_{0};
  std::atomic<std::uint64_t> peer_received_{0};
  std::atomic<std::uint64_t> ack_sent_{0};
  std::atomic<bool> ack_wanted_{false};
};

}  // namespace sennit::detail::resume
