#pragma once

#include <optional>
#include <vector>

#include "link/link.hpp"
#include "link/net/dial.hpp"
#include "link/tcp/flusher.hpp"

namespace sennit::detail::tcp {

/// The frames to one peer. The first few of a burst are written at once; the rest are staged, and leave
/// together at the next poll, at 32 to 256 KiB, or when the Flusher's thread gets to them.
///
/// The Connection's functions take the Flusher's lock. The others need it held.
class Outlet final : public Connection {
 public:
  Outlet(Flusher& flusher, Peer peer);

  std::byte* reserve(std::size_t size, FrameClass frame_class) override;
  void commit(std::size_t size, FrameClass frame_class) override;
  bool send(Bytes header, std::span<const Bytes> body) override;
  std::size_t send_slice(Slice slice, Bytes bytes) override;
  bool takes_at_once(std::size_t size) override;
  void end_stream() override;
  bool payload_drained() override;
  bool drained() override;

  [[nodiscard]] Peer peer() const { return peer_; }
  [[nodiscard]] const std::shared_ptr<Socket>& socket() const { return socket_; }
  /// Settles, for ever, the socket that this outlet writes to.
  void attach(std::shared_ptr<Socket> socket) { socket_ = std::move(socket); }
  /// What was written went to nobody, or to the wrong party.
  void disown() { disowned_ = true; }

  /// Until the link has taken over its result.
  std::optional<Dial> dial;

  /// Advances the dial, and writes what is staged. Returns whether anything moved.
  bool push(Time now);
  bool write_staged();
  /// Nothing is left for push() to do.
  [[nodiscard]] bool settled() const { return staged() == 0 && (socket_ != nullptr || broken_); }
  /// The socket took less than it was given, so only the passing of time makes another write worthwhile.
  [[nodiscard]] bool clogged() const { return clogged_; }
  /// It is clogged by a shortage in this host, whose end no descriptor announces.
  [[nodiscard]] bool starved() const { return clogged_ && socket_->starved(); }
  /// More than receipts is staged.
  [[nodiscard]] bool urgent() const { return urgent_; }
  /// Whether a write that was refused is worth trying again. It says so once.
  bool unblock();
  /// Frees a large staging buffer that has not been used since the last call.
  void trim();
  /// Whether some bytes may still be unacknowledged, which keepalive does not look after.
  bool in_flight();
  /// Whether the answer to the end of its stream is all that could show the bytes to have arrived, and is
  /// due.
  bool awaits_last_ack();

  bool listed = false;  ///< In the Flusher's list.

 private:
  [[nodiscard]] std::size_t staged() const { return staging_.size() - staging_start_; }
  bool admit(std::size_t size, std::size_t limit);
  void write(std::span<const Bytes> pieces, FrameClass frame_class);
  void transmit(std::span<const Bytes> pieces);
  bool starts_burst();
  bool reached(std::uint64_t end);

  Flusher& flusher_;
  Peer peer_;
  std::shared_ptr<Socket> socket_;
  std::vector<std::byte> staging_;
  std::size_t staging_start_ = 0;
  std::uint64_t accepted_ = 0;  // Bytes, since the start.
  std::uint64_t accepted_at_trim_ = 0;
  std::uint64_t written_ = 0;
  std::uint64_t acknowledged_ = 0;
  std::uint64_t payload_end_ = 0;
  std::uint64_t burst_poll_ = 0;
  std::size_t burst_bytes_ = 0;  // Written since the last poll.
  Time long_since_{};
  int burst_length_ = 0;
  bool streaming_ = false;
  bool urgent_ = false;
  bool clogged_ = false;
  bool blocked_ = false;
  bool broken_ = false;
  bool disowned_ = false;
  bool ending_ = false;
};

}  // namespace sennit::detail::tcp
