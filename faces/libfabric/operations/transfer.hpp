#pragma once

// What the data-transfer calls have in common.

#include <sys/uio.h>

#include "endpoint.hpp"

namespace sennit::provider {

/// Not std::optional, whose copies read whole words that were just written in part. That stalls the CPU until
/// every earlier store is done, the last message's cache miss included.
using Data = const std::uint64_t*;

inline void set(std::optional<std::uint64_t>& option, Data data) {
  if (data != nullptr) option = *data;
}

inline Data data_if(std::uint64_t flags, const std::uint64_t& data) {
  return (flags & FI_REMOTE_CQ_DATA) != 0 ? &data : nullptr;
}

inline Bytes bytes(const void* buffer, std::size_t size) {
  return {static_cast<const std::byte*>(buffer), size};
}
inline MutableBytes room(void* buffer, std::size_t size) { return {static_cast<std::byte*>(buffer), size}; }

/// Calls `use` with one Piece, or with a span of them.
template <typename Piece, typename Use>
ssize_t with_pieces(const iovec* vector, std::size_t count, Use use) {
  if (count <= 1) return use(count == 0 ? Piece() : Piece(room(vector->iov_base, vector->iov_len)));
  if (count > max_segments)
    return refuse(FI_EINVAL, "iov_count is {}, and the limit is {}", count, max_segments);
  std::array<Piece, max_segments> pieces;
  for (std::size_t i = 0; i < count; ++i) pieces[i] = room(vector[i].iov_base, vector[i].iov_len);
  return use(std::span<const Piece>(pieces).first(count));
}

/// Crosses the C boundary.
template <typename Call>
ssize_t on(fid_ep* handle, const Call& call) {
  try {
    Endpoint& endpoint = Endpoint::of(handle);
    const Hold hold(endpoint.mutex());
    return call(endpoint);
  } catch (const std::bad_alloc&) {
    return -FI_ENOMEM;
  }
}

}  // namespace sennit::provider
