#include "engine/rma/zero_copy.hpp"

#include "engine/peer/channels.hpp"

namespace sennit::detail {
namespace {

/// It is destroyed before anyone is told that the bytes have come.
class ReadToGpu final : public RdmaRead {
 public:
  ReadToGpu(std::unique_ptr<RdmaRead> read, GpuMemory& gpu, const void* target)
      : read_(std::move(read)), gpu_(gpu), target_(target) {}
  [[gnu::noinline]] ~ReadToGpu() override {
    read_.reset();
    gpu_.flush(target_);
  }

 private:
  std::unique_ptr<RdmaRead> read_;
  GpuMemory& gpu_;
  const void* target_;
};

}  // namespace

[[gnu::noinline]] std::unique_ptr<PinnedBuffer> ZeroCopy::pin(Channel& channel, Bytes bytes,
                                                              bool on_gpu) noexcept try {
  Connection& connection = *channel.connection();
  Registered* region = regions_.find_registered(bytes);
  if (!on_gpu) return connection.pin(bytes, region != nullptr ? &region->memory : nullptr);
  if (region == nullptr) return nullptr;
  return connection.traits().pullable ? lend_from_gpu(channel, bytes, *region)
                                      : connection.pin(bytes, &region->memory);
} catch (const std::bad_alloc&) {
  return nullptr;
}

std::unique_ptr<PinnedBuffer> ZeroCopy::lend_from_gpu(Channel& channel, Bytes bytes, Registered& region) {
  const MutableBytes whole = region.memory.bytes;
  if (!region.importers.contains(channel.peer)) {
    const std::optional<GpuHandle> handle = gpu_->export_handle(whole);
    if (!handle) return nullptr;
    region.importers.insert(channel.peer);
    channels_.post(
        channel,
        wire::GpuGrant{.key = region.key, .serial = region.serial, .size = whole.size(), .handle = *handle});
  }
  auto pinned = std::make_unique<PinnedBuffer>();
  pinned->buffer = {static_cast<std::uint64_t>(bytes.data() - whole.data()), gpu_loan | region.serial,
                    ++loans_, static_cast<std::uint64_t>(region.key)};
  return pinned;
}

[[gnu::noinline]] ZeroCopy::Outcome ZeroCopy::read(Channel& channel, const RemoteBuffer& from,
                                                   ReadTarget into, bool on_gpu, std::uint64_t transfer,
                                                   std::unique_ptr<RdmaRead>& started) noexcept try {
  if (is_gpu_loan(from))
    return on_gpu && copy_between_gpus(channel, from, into) ? Outcome::copied : Outcome::declined;
  if (Registered* region = regions_.find_registered(into.bytes)) into.memory = &region->memory;
  if (on_gpu && into.memory == nullptr) return Outcome::declined;
  std::unique_ptr<RdmaRead> read = channel.connection()->start_read(from, into, transfer);
  started = on_gpu && read != nullptr ? std::make_unique<ReadToGpu>(std::move(read), *gpu_, into.bytes.data())
                                      : std::move(read);
  return started != nullptr ? Outcome::started : Outcome::declined;
} catch (const std::bad_alloc&) {
  return Outcome::declined;
}

bool ZeroCopy::copy_between_gpus(Channel& channel, const RemoteBuffer& from, const ReadTarget& into) {
  const auto found = channel.rma.gpu_imports.find(Key{from.key});
  if (found == channel.rma.gpu_imports.end()) return false;
  auto& [grant, start, allocation] = found->second;
  if ((gpu_loan | grant.serial) != from.guard_address || from.address > grant.size) return false;
  const auto mapped_as = [&](const auto& at) {
    return gpu_->allocation_of({at.get(), at != nullptr ? 1U : 0U});
  };
  if (!start || mapped_as(*start) != allocation) {
    start = gpu_->import(grant.handle, into.bytes.data());
    allocation = mapped_as(*start);
  }
  if (*start == nullptr) return false;
  const Bytes lent(start->get() + from.address, grant.size - from.address);
  const Range all{into.local_start, into.remote_start, into.bytes.size()};
  std::vector<GpuMemory::Copy> copies;
  for (const Range& range :
       into.ranges != nullptr ? std::span<const Range>(*into.ranges) : std::span(&all, 1)) {
    const std::uint64_t offset = range.remote - into.remote_start;
    if (offset > lent.size() || range.size > lent.size() - offset) return false;
    copies.push_back(
        {into.bytes.data() + (range.local - into.local_start), lent.subspan(offset, range.size)});
  }
  return gpu_->copy(copies);
}

[[gnu::noinline]] bool ZeroCopySource::holds_up(ZeroCopy& zero_copy, Channel& channel, std::uint64_t transfer,
                                                Bytes bytes, bool on_gpu) {
  if (tried) return pinned != nullptr;
  std::unique_ptr<PinnedBuffer> made = zero_copy.pin(channel, bytes, on_gpu);
  if (made != nullptr &&
      !channel.connection()->send(bytes_of(wire::RmaRts{.transfer = transfer, .buffer = made->buffer}), {}))
    return true;
  tried = true;
  pinned = std::move(made);
  return pinned != nullptr;
}

}  // namespace sennit::detail
