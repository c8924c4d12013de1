#pragma once

// The bytes of a long message, put or reply, which may move without a copy on the host. Their owner pins
// them, and the other side reads them, by RDMA or from one GPU to another, or asks for slices after all.
// Nobody writes another process's memory.

#include "engine/rma/regions.hpp"
#include "engine/wire.hpp"

namespace sennit::detail {

struct Channel;
class Channels;

/// A local peer's region in GPU memory.
struct GpuImport {
  wire::GpuGrant grant;
  std::optional<std::shared_ptr<const std::byte>> start{};  ///< Once it has been tried.
  std::uint64_t allocation = 0;  ///< Of the mapping, which a reset of the GPU undoes.
};

class ZeroCopy {
 public:
  enum class Outcome : std::uint8_t {
    declined,
    started,  ///< Sink::on_rdma_read() follows.
    copied,   ///< The bytes are here. The peer must yet say that they were not given back meanwhile.
  };

  ZeroCopy(Channels& channels, Regions& regions) : channels_(channels), regions_(regions) {}

  /// Before any buffer is on a GPU.
  void set_gpu(GpuMemory& gpu) { gpu_ = &gpu; }
  /// These two are for a channel that has a connection. Null if slices would be better.
  std::unique_ptr<PinnedBuffer> pin(Channel& channel, Bytes bytes, bool on_gpu) noexcept;
  Outcome read(Channel& channel, const RemoteBuffer& from, ReadTarget into, bool on_gpu,
               std::uint64_t transfer, std::unique_ptr<RdmaRead>& started) noexcept;
  /// Such a buffer has an offset in the region for its address, and the region's serial for its guard's.
  static bool is_gpu_loan(const RemoteBuffer& buffer) { return (buffer.guard_address & gpu_loan) != 0; }

 private:
  static constexpr std::uint64_t gpu_loan = 1ULL << 63;

  std::unique_ptr<PinnedBuffer> lend_from_gpu(Channel& channel, Bytes bytes, Registered& region);
  bool copy_between_gpus(Channel& channel, const RemoteBuffer& from, const ReadTarget& into);

  Channels& channels_;
  Regions& regions_;
  GpuMemory* gpu_ = nullptr;
  std::uint64_t loans_ = 0;
};

/// Of a put or a reply.
struct ZeroCopySource {
  /// Pins the bytes and sends an RmaRts, once. Returns whether their slices must wait.
  bool holds_up(ZeroCopy& zero_copy, Channel& channel, std::uint64_t transfer, Bytes bytes, bool on_gpu);
  /// Unpins the bytes if `fin` names them. Returns whether no slices are wanted.
  bool is_done_by(const wire::RmaFin& fin) {
    if (pinned == nullptr || pinned->buffer.guard != fin.guard) return false;
    pinned.reset();
    return fin.done != 0;
  }

  std::unique_ptr<PinnedBuffer> pinned;
  bool tried = false;
};

/// Its bytes are vouched for by the PutEnd or the Reply that follows.
struct ZeroCopyTarget {
  ZeroCopy::Outcome start(ZeroCopy& zero_copy, Channel& channel, const wire::RmaRts& rts,
                          const ReadTarget& into, bool on_gpu) {
    transfer = rts.transfer == wire::put_transfer ? wire::put_transfer : wire::reply_transfer;
    guard = rts.buffer.guard;
    return zero_copy.read(channel, rts.buffer, into, on_gpu, transfer, read);
  }
  wire::RmaFin end(bool done) {
    read.reset();
    return {.transfer = transfer, .guard = guard, .done = done ? 1U : 0U};
  }

  std::unique_ptr<RdmaRead> read;
  std::uint64_t transfer = 0;
  std::uint64_t guard = 0;
};

}  // namespace sennit::detail
