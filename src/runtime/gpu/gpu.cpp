#include "sennit/gpu.hpp"

#include "base/segments.hpp"
#include "base/settings/settings.hpp"
#include "runtime/gpu/cuda.hpp"
#include "runtime/gpu/host_memory.hpp"

namespace sennit {
namespace {

detail::HostMemory host_memory;

/// Gives `use` a stream of the pieces, and their size.
template <typename Piece, typename Use>
Status copy_with_stream(std::span<const Piece> pieces, Use use) noexcept try {
  std::vector<MutableBytes> list;
  for (const Piece piece : pieces) {
    if (piece.empty()) continue;
    if (!is_gpu_memory(piece.data())) return {Errc::invalid_argument, "a piece is not in GPU memory"};
    list.emplace_back(const_cast<std::byte*>(piece.data()), piece.size());
  }
  if (list.empty()) return {};
  detail::cuda_memory()->prepare(pieces);
  const std::unique_ptr<detail::GpuStream> stream = detail::cuda_memory()->open(std::move(list), false);
  use(*stream, detail::total_size(pieces));
  stream->finish();
  return stream->failed() ? detail::failed_gpu_copy() : Status();
} catch (const std::bad_alloc&) {
  return Errc::no_resources;
}

}  // namespace

bool v1::takes_gpu_buffers() noexcept {
  static const bool takes = [] {
    const Result<detail::Settings> settings = detail::read_settings({});
    if (!settings || !settings->gpu_buffers || detail::cuda_memory() == nullptr) return false;
    host_memory.survey();
    return true;
  }();
  return takes;
}

bool v1::is_gpu_memory(const void* address) noexcept {
  if (!takes_gpu_buffers() || host_memory.surely_holds(address)) return false;
  host_memory.refresh();
  return detail::cuda_memory()->holds(address);
}

bool v1::await_default_stream(const void* on_gpu) noexcept {
  return is_gpu_memory(on_gpu) && detail::cuda_memory()->await_default_stream(on_gpu);
}

Status v1::gather_from_gpu(std::span<const Bytes> pieces, void* into) noexcept {
  return copy_with_stream(pieces, [&](detail::GpuStream& stream, std::size_t size) {
    stream.read({static_cast<std::byte*>(into), size});
  });
}

Status v1::scatter_to_gpu(std::span<const MutableBytes> pieces, const void* from) noexcept {
  return copy_with_stream(pieces, [&](detail::GpuStream& stream, std::size_t size) {
    stream.write({static_cast<const std::byte*>(from), size});
  });
}

}  // namespace sennit
