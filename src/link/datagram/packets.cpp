#include "link/datagram/packets.hpp"

#include "base/prefetch.hpp"

namespace sennit::detail {
namespace {

constexpr std::size_t round_up(std::size_t size, std::size_t unit) { return (size + unit - 1) / unit * unit; }

}  // namespace

Status PacketPool::reserve(std::size_t count) try {
  if (free_.size() >= count) return {};
  const std::size_t least_growth = std::clamp<std::size_t>((256 << 10) / packet_size_, 1, 16);
  count = std::max(count - free_.size(), least_growth);
  const std::size_t stride = round_up(packet_size_, cache_line);
  const std::size_t size = round_up(count * stride, page_size());
  Result<Mapping> memory = Mapping::pinnable(size);
  if (!memory) return memory.status();
  Chunk chunk{std::move(*memory), {}, {}};
  Result<Registration> registration = registrar_({chunk.memory.data(), size});
  if (!registration) return registration.status();
  chunk.registration = std::move(*registration);
  for (std::size_t i = 0; i < count; ++i)
    chunk.buffers.push_back({this, chunk.memory.data() + i * stride, chunk.registration.get()});
  free_.reserve(total_ + count);
  for (Packet::Buffer& buffer : chunks_.emplace_back(std::move(chunk)).buffers) free_.push_back(&buffer);
  total_ += count;
  return {};
} catch (const std::bad_alloc&) {
  return Errc::no_resources;
}

}  // namespace sennit::detail
