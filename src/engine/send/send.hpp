#pragma once

#include <algorithm>
#include <array>
#include <atomic>

#include "base/list.hpp"
#include "base/payload.hpp"
#include "base/segments.hpp"
#include "engine/completion_queue.hpp"
#include "engine/rma/batches.hpp"
#include "engine/rma/zero_copy.hpp"
#include "engine/wire.hpp"

namespace sennit::detail {

struct Channel;

inline bool is_message(Operation operation) {
  return operation == Operation::send || operation == Operation::call || operation == Operation::reply;
}

/// A send, a call, a flush or a one-sided operation that could not end within the call that posted it.
struct Send : ListNode<Send> {
  /// Each stage is a list in the channel's Outbox. A send skips those that do not apply to it.
  enum class Stage : std::uint8_t {
    queued,        ///< Waits its turn, for credit or for room in the link.
    awaiting_cts,  ///< Waits for the receiver to ask for the payload.
    streaming,     ///< Is being cut into slices.
    lent,          ///< Waits for the link to let go of its buffer.
    streamed,      ///< Waits to hear that the receiver has them all.
    reading,       ///< A get or an atomic, which waits for its reply.
    calling,       ///< A call, which waits for its answer.
    flushing,      ///< A flush, which waits for earlier exchanges: RTSs and reads.
    unmarked,      ///< A flush, which needs a marker to ask for its ack.
    unacked,       ///< Waits for an ack.
    none,
  };
  static constexpr std::size_t stages = static_cast<std::size_t>(Stage::none);

  /// How the channel counts a send, from its write until later operations need not wait for it.
  enum class Role : std::uint8_t {
    long_get,   ///< The target reads its bytes as it sends them, so a later write could show in them.
    long_call,  ///< Its handler cannot run until the target has its bytes.
    write,      ///< A put or an atomic that may yet be refused.
    small_rts,
    none,
  };
  static constexpr std::size_t roles = static_cast<std::size_t>(Role::none);

  /// List node of an operation that depends on all before it: a flush, or one with a fence, signal or notice.
  struct Dependent : ListNode<Dependent> {
    Send* send = nullptr;  ///< Null unless it is in the list.
  };

  /// What a put, a get or an atomic has besides. A call has `results`.
  struct Access {
    wire::Request request;
    wire::SignalBody signal;
    Segments<MutableBytes> results;
    std::unique_ptr<BatchTransfer> batch;  ///< In place of `bytes` and `results`.
    bool started = false;                  ///< A put whose request is written and whose slices are not.
    bool offloaded = false;

    [[nodiscard]] bool fetches() const { return (request.flags & wire::Request::fetches) != 0; }
    [[nodiscard]] bool moved() const { return (request.flags & wire::Request::moved) != 0; }
    [[nodiscard]] std::uint64_t size() const {
      return batch != nullptr ? batch->stream.size() : request.size;
    }
  };

  /// Whether its bytes are on a GPU, and could not be read.
  [[nodiscard]] bool unreadable() const {
    return bytes.failed() || (access.batch != nullptr && access.batch->stream.failed());
  }
  /// Makes `bytes` a copy of the pieces. Once only. Throws std::bad_alloc.
  void keep(std::pmr::memory_resource& memory, std::span<const Bytes> pieces) {
    const MutableBytes room = copy.allocate(memory, total_size(pieces));
    gather(room.data(), pieces);
    bytes = Segments<Bytes>(room);
  }

  Channel* channel = nullptr;
  Stage stage = Stage::none;
  Operation operation = Operation::send;
  Level level = Level::reusable;
  bool eager_only = false;  ///< The caller has its buffer back, so `bytes` must end up in `copy`.
  Role role = Role::none;
  bool fence = false;
  bool unordered = false;
  bool after_failure = false;  ///< It depends on an operation that has failed.
  bool orphan = false;         ///< Its user has had its completion, and its buffers are not to be touched.
  unsigned marks = 0;          ///< For the header of a call, a reply or a collective's message.
  Reporting reporting;
  Time deadline = never;
  Tag tag;
  std::optional<std::uint64_t> data;
  Segments<Bytes> bytes;
  Payload copy;
  Access access;

  /// An exchange or a flush: the exchanges before it. Unacked: the ack count that covers it.
  std::uint64_t number = 0;
  /// Streaming: bytes asked for. Flushing: earlier exchanges still open. A whole flush: parts still open.
  std::uint64_t remaining = 0;
  std::uint64_t transfer = 0;
  std::uint64_t offset = 0;
  std::uint64_t loan = 0;  ///< See Connection::loan().
  /// Not 0 while the receiver, which reads it from outside this process, may pull the bytes.
  std::atomic<std::uint64_t> guard{0};
  ZeroCopySource source_pin;   ///< Of `bytes`.
  ZeroCopyTarget target_read;  ///< For `results`.

  std::uint64_t sequence = 0;  ///< Its place in program order.
  Dependent dependent;
  Send* whole = nullptr;    ///< The flush of all peers that this is a part of.
  Errc outcome = Errc::ok;  ///< A whole flush: the first failure among its parts.
};

using Stage = Send::Stage;

/// One peer's sends, by stage.
class Outbox {
 public:
  const List<Send>& operator[](Send::Stage stage) const { return lists_[static_cast<std::size_t>(stage)]; }

  void move(Send& send, Send::Stage stage) {
    if (send.stage != Stage::none) {
      lists_[static_cast<std::size_t>(send.stage)].remove(send);
      --size_;
    }
    send.stage = stage;
    if (stage != Stage::none) {
      lists_[static_cast<std::size_t>(stage)].push_back(send);
      ++size_;
    }
  }

  /// Looks at the stages side by side, so that the oldest of any stage are found soon.
  template <typename Predicate>
  [[nodiscard]] Send* find(Predicate wanted) const {
    std::array<Send*, Send::stages> next{};
    std::ranges::transform(lists_, next.begin(), &List<Send>::front);
    for (std::size_t left = size_; left > 0;) {
      for (Send*& send : next) {
        if (send == nullptr) continue;
        if (wanted(*send)) return send;
        send = send->next;
        --left;
      }
    }
    return nullptr;
  }

  [[nodiscard]] std::size_t size() const { return size_; }
  /// Whether some payload has yet to be handed to the link.
  [[nodiscard]] bool holds_payload() const {
    return !(*this)[Stage::queued].empty() || !(*this)[Stage::awaiting_cts].empty() ||
           !(*this)[Stage::streaming].empty();
  }

 private:
  std::array<List<Send>, Send::stages> lists_;
  std::size_t size_ = 0;
};

}  // namespace sennit::detail
