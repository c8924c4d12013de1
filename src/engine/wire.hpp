#pragma once

// The frames that engines exchange. They are little-endian, and the hello carries their version.

#include <array>
#include <cstdint>
#include <optional>

#include "base/bytes.hpp"
#include "link/link.hpp"
#include "sennit/remote.hpp"

namespace sennit::detail::wire {

/// The first byte of every frame.
enum class Kind : std::uint8_t {
  message = 1,
  rts,
  cts,
  fin,
  marker,
  ack,
  credit,
  starved,
  closing,
  goodbye,
  request,
  put_end,
  refused,
  reply,
  revoked,
  rts_cancel,
  rma_rts,
  rma_fin,
  key_grant,
  pause,
  ranges,
  gpu_grant,
  vouch,
};

/// Starts an eager message, before its payload, or an RTS, before its Rts.
struct Header {
  static constexpr std::uint8_t tagged = 1;
  static constexpr std::uint8_t has_data = 2;
  static constexpr std::uint8_t wide_data = 4;  ///< The upper half of the data comes next.
  static constexpr std::uint8_t wants_ack = 8;  ///< An Ack for a message, a Fin for an RTS.
  static constexpr std::uint8_t prefers_pull = 16;
  static constexpr std::uint8_t call = 32;     ///< An active message: the tag is its id, `code` its handler.
  static constexpr std::uint8_t answer = 64;   ///< Its reply. The tag is the call's, and `code` is an Errc.
  static constexpr std::uint8_t pushed = 128;  ///< An RTS on credit, whose slices follow unasked.

  // The `code` of a message that is neither a call nor an answer.
  static constexpr std::uint16_t for_collective = 1;
  static constexpr std::uint16_t for_notice = 2;
  static constexpr std::uint16_t awaits_match = 4;  ///< An RTS that only a receive may answer.

  Kind kind;
  std::uint8_t flags;
  std::uint16_t code;
  std::uint32_t data;  ///< Enough for an MPI rank, which keeps an 8-byte message within half a cache line.
  std::uint64_t tag;
};
inline constexpr std::size_t max_header_size = sizeof(Header) + sizeof(std::uint32_t);

/// Request to send: the payload stays with the sender until it is asked for.
struct Rts {
  std::uint64_t size;
  std::uint64_t send;
  RemoteBuffer buffer;
};

template <Kind kind>
struct Control {
  Kind first = kind;
  std::array<std::uint8_t, 7> unused{};
};

/// Clear to send: asks for an RTS's first `size` bytes as slices of `transfer`.
struct Cts {
  Control<Kind::cts> head{};
  std::uint64_t send = 0;
  std::uint64_t transfer = 0;
  std::uint64_t size =
      0;  ///< 0 if the receiver has copied the bytes from the sender's GPU, and wants a Vouch.
};

/// The send had not ended when that CTS came, so the bytes were the message.
struct Vouch {
  Control<Kind::vouch> head{};
  std::uint64_t transfer = 0;
};

/// Answers an RTS: the receiver has all that it wants.
struct Fin {
  Control<Kind::fin> head{};
  std::uint64_t send = 0;
  std::uint64_t abandoned = 0;  ///< Not 0 if its receive has been cancelled instead.
};

/// The sender has cancelled an RTS, and sends no more of it.
struct RtsCancel {
  Control<Kind::rts_cancel> head{};
  std::uint64_t send = 0;
};

/// Asks for an ack, which confirms everything before it.
struct Marker {
  Control<Kind::marker> head{};
};

/// How many frames that asked for an ack have been processed, in all.
struct Ack {
  Control<Kind::ack> head{};
  std::uint64_t count = 0;
};

struct Credit {
  Control<Kind::credit> head{};
  std::uint64_t bytes = 0;
  std::uint64_t envelopes = 0;
  std::uint64_t slots = 0;  ///< Not 0 if the sender should let more sends be outstanding.
};

/// MPIs send messages of up to this size eagerly, so programs count on such a send ending before its receive
/// is posted.
inline constexpr std::uint64_t max_small_rts = 64 << 10;

/// The sender has a message that it cannot send.
struct Starved {
  static constexpr std::uint32_t for_bytes = 1;
  static constexpr std::uint32_t for_envelopes = 2;
  static constexpr std::uint32_t for_slots = 4;  ///< Its table of outstanding sends is full.
  static constexpr std::uint32_t for_fins = 8;   ///< It may be waiting for its small RTSs to be taken in.

  Control<Kind::starved> head{};
  std::uint32_t needs = 0;
  std::uint32_t grants_seen = 0;  ///< Tells the receiver whether a Credit crossed this frame.
};

/// Asks for no more puts or slices while the speaker's program is away, or lifts that.
struct Pause {
  Control<Kind::pause> head{};
  std::uint64_t on = 0;
};

/// Closing: I take nothing more, but am still sending. Goodbye: and now I have sent everything.
template <Kind kind>
struct Farewell {
  Control<kind> head{};
  std::uint64_t messages_received = 0;
};
using Closing = Farewell<Kind::closing>;
using Goodbye = Farewell<Kind::goodbye>;

/// Starts a put, a get or an atomic. Then come its data and its SignalBody, if it has them, and its bytes.
struct Request {
  static constexpr std::uint8_t has_data = 1;  ///< This costs an envelope of credit.
  static constexpr std::uint8_t signals = 2;
  static constexpr std::uint8_t streamed = 4;  ///< The bytes come as slices, and a PutEnd follows them.
  static constexpr std::uint8_t fetches = 8;   ///< It is answered by a Reply, and not by an Ack.
  /// It is to be refused if the initiator wrote it without knowing of an earlier request's refusal.
  static constexpr std::uint8_t depends = 16;
  static constexpr std::uint8_t fenced = 32;  ///< It is not to pass messages in the spool.
  /// Only the latest list of Ranges moves, within the bytes that the request names. A BatchBody ends it.
  static constexpr std::uint8_t batch = 64;
  /// The initiator has moved that batch through a window, and only its notice or signal is left.
  static constexpr std::uint8_t moved = 128;

  using Count = std::array<std::uint8_t, 3>;
  static Count count(std::uint32_t value) {
    return {static_cast<std::uint8_t>(value), static_cast<std::uint8_t>(value >> 8),
            static_cast<std::uint8_t>(value >> 16)};
  }

  Kind kind = Kind::request;
  Operation action = Operation::put;
  std::uint8_t flags = 0;
  AtomicOp op{};
  AtomicType type{};
  Count refusals_seen{};  ///< With `depends`. See is_counted().
  Remote at{};
  std::uint64_t size = 0;
};

struct SignalBody {
  Remote at{};
  std::uint64_t value = 0;
  std::uint64_t add = 0;
};

struct BatchBody {
  std::uint64_t ranges = 0;
  std::uint64_t size = 0;  ///< Their sum.
};
inline constexpr std::size_t max_request_size =
    sizeof(Request) + sizeof(std::uint64_t) + sizeof(SignalBody) + sizeof(BatchBody);

/// Starts a part of the list for the next request that is a batch. Entries follow. The lists of the gets that
/// are unanswered and this one have at most max_batch_ranges together.
struct Ranges {
  struct Entry {
    std::uint64_t offset;  ///< From the request's.
    std::uint64_t source;  ///< From the start of the buffer in a put's RmaRts.
    std::uint64_t size;
  };

  Control<Kind::ranges> head{};
  std::uint64_t first = 0;  ///< 0 starts a list, and drops any whose request was cancelled.
  std::uint64_t count = 0;  ///< In the whole list.
};

struct PutEnd {
  Control<Kind::put_end> head{};
  std::uint64_t abandoned = 0;  ///< Not 0 if the put has been cancelled part of the way.
};

/// The request that would have brought the ack count to `number` has failed.
struct Refused {
  Control<Kind::refused> head{};
  std::uint64_t number = 0;
  std::uint64_t status = 0;
};

/// Answers the oldest request that fetches. Its bytes follow, or have come before it as slices.
struct Reply {
  Kind kind = Kind::reply;
  Errc status = Errc::ok;
  std::array<std::uint8_t, 6> unused{};
};

/// Asks for an RDMA read of a put or a reply, in place of slices. None follow before the RmaFin.
struct RmaRts {
  Control<Kind::rma_rts> head{};
  std::uint64_t transfer = 0;
  RemoteBuffer buffer{};
};

struct RmaFin {
  Control<Kind::rma_fin> head{};
  std::uint64_t transfer = 0;
  std::uint64_t guard = 0;  ///< Names the pinned buffer.
  std::uint64_t done = 0;   ///< If 0, the slices are wanted after all.
};

inline RmaFin fin_for(const RmaRts& rts, bool done) {
  return {.transfer = rts.transfer, .guard = rts.buffer.guard, .done = done ? 1U : 0U};
}

/// The receiver's NIC may run RDMA operations on a region.
struct KeyGrant {
  Kind kind = Kind::key_grant;
  std::uint8_t readable = 0;
  std::uint8_t writable = 0;
  std::array<std::uint8_t, 5> unused{};
  Key key{};
  std::uint64_t base = 0;
  std::uint64_t size = 0;
  RemoteKey remote_key{};
};

/// The receiver, which is on this host, may copy from that region what it is lent.
struct GpuGrant {
  Control<Kind::gpu_grant> head{};
  Key key{};
  std::uint64_t serial = 0;  ///< Unlike the key, it is not reused.
  std::uint64_t size = 0;
  GpuHandle handle{};
};

/// A region on which the receiver has a window or a remote key is no more.
struct Revoked {
  Control<Kind::revoked> head{};
  Key key{};
};

inline bool is_answer(Errc status) {
  return status == Errc::ok || status == Errc::no_handler || status == Errc::handler_failed ||
         status == Errc::too_large || status == Errc::no_resources || status == Errc::abandoned;
}

inline bool is_refusal(Errc status) {
  return status == Errc::abandoned || status == Errc::bad_key || status == Errc::access_denied ||
         status == Errc::out_of_bounds || status == Errc::no_resources || status == Errc::after_failure;
}

/// Whether both sides count this end of a request as a refusal. The initiator of an abandoned put knows of
/// that first.
inline bool is_counted(Errc status) { return status != Errc::ok && status != Errc::abandoned; }

/// Unanswered requests that fetch, which bounds the target's memory for replies.
inline constexpr std::size_t max_open_reads = 256;
/// What slices name instead of a Transfer, whose ids are larger.
inline constexpr std::uint64_t put_transfer = 0;
inline constexpr std::uint64_t reply_transfer = 1;
inline constexpr std::uint64_t pushed_transfer = 2;  ///< That of the latest pushed RTS.

inline constexpr std::size_t max_control_size = sizeof(GpuGrant);

// A Header's first word, its `lead`, holds all but the tag.

inline std::uint64_t without_data(std::uint64_t lead) {
  return lead & 0xffffffff & ~(unsigned{Header::has_data} << 8);
}
inline bool has_data(std::uint64_t lead) { return (lead >> 8 & Header::has_data) != 0; }
inline std::uint64_t data_of(std::uint64_t lead) { return lead >> 32; }

inline bool is_wide(const std::optional<std::uint64_t>& data) { return data && *data >> 32 != 0; }

inline std::size_t header_size(const std::optional<std::uint64_t>& data) {
  return is_wide(data) ? max_header_size : sizeof(Header);
}

/// A header's flags and code, as write_header() takes them.
constexpr unsigned marks(std::uint8_t flags, std::uint16_t code) { return flags | unsigned{code} << 8; }

inline std::uint64_t lead_of(Kind kind, unsigned flags, Tag tag, const std::optional<std::uint64_t>& data) {
  flags |= (tag.tagged() ? Header::tagged : 0U) | (data ? Header::has_data : 0U) |
           (is_wide(data) ? Header::wide_data : 0U);
  return static_cast<std::uint64_t>(kind) | flags << 8 | data.value_or(0) << 32;
}

/// Returns the end of the header.
inline std::byte* write_header(std::byte* to, Kind kind, unsigned flags, Tag tag,
                               const std::optional<std::uint64_t>& data) {
  // Word by word: a struct built on the stack and then copied would stall on its own stores.
  to = store(store(to, lead_of(kind, flags, tag, data)), tag.value());
  return is_wide(data) ? store(to, static_cast<std::uint32_t>(*data >> 32)) : to;
}

/// Moves a header off the front of `frame`. False if the frame is too short.
inline bool read_header(Bytes& frame, Header& header, std::uint64_t& data) {
  if (!take(frame, header)) return false;
  std::uint32_t upper = 0;
  if ((header.flags & Header::wide_data) != 0 && !take(frame, upper)) return false;
  data = std::uint64_t{upper} << 32 | header.data;
  return true;
}

}  // namespace sennit::detail::wire
