// The C API: GPU memory.

#include "convert.hpp"

using namespace sennit;
using namespace sennit::c;

namespace {

template <typename Piece>
std::vector<Piece> list_of(const sennit_piece* pieces, std::size_t count) {
  std::vector<Piece> list;
  list.reserve(count);
  for (const sennit_piece& piece : std::span(pieces, count)) list.push_back(room(piece.data, piece.size));
  return list;
}

}  // namespace

bool sennit_takes_gpu_buffers() { return takes_gpu_buffers(); }
bool sennit_is_gpu_memory(const void* address) { return is_gpu_memory(address); }
bool sennit_await_default_stream(const void* on_gpu) { return await_default_stream(on_gpu); }

sennit_status sennit_gather_from_gpu(const sennit_piece* pieces, size_t count, void* into) {
  return guarded([&] { return to_c(gather_from_gpu(list_of<Bytes>(pieces, count), into)); });
}

sennit_status sennit_scatter_to_gpu(const sennit_piece* pieces, size_t count, const void* from) {
  return guarded([&] { return to_c(scatter_to_gpu(list_of<MutableBytes>(pieces, count), from)); });
}
