// fi_rma: libfabric's nine calls, as a put and a get.

#include "operations/one_sided.hpp"

namespace sennit::provider {
namespace {

ssize_t put(fid_ep* ep, const iovec* vector, std::size_t count, const OneSided& how) {
  return with_pieces<Bytes>(vector, count, [&](auto source) {
    return how.post(ep, false, [&](auto& core, Peer to, Remote at, auto& options) {
      return core.put(to, at, source, options);
    });
  });
}

ssize_t get(fid_ep* ep, const iovec* vector, std::size_t count, const OneSided& how) {
  return with_pieces<MutableBytes>(vector, count, [&](auto buffer) {
    return how.post(ep, true, [&](auto& core, Peer from, Remote at, auto& options) {
      return core.get(from, at, buffer, options);
    });
  });
}

template <auto transfer>
ssize_t one_piece(fid_ep* ep, const void* buffer, std::size_t size, const OneSided& how) {
  const iovec piece{const_cast<void*>(buffer), size};
  return transfer(ep, &piece, 1, how);
}

template <auto transfer>
[[gnu::noinline]] ssize_t in_parts(fid_ep* ep, const fi_msg_rma& it, std::size_t size,
                                   const OneSided& whole) try {
  if (it.iov_count > max_segments)
    return refuse(FI_EINVAL, "iov_count is {}, and the limit is {}", it.iov_count, max_segments);
  const std::span remote(it.rma_iov, it.rma_iov_count);
  std::span<const iovec> local(it.msg_iov, it.iov_count);
  std::vector<std::byte> copy;
  iovec copied{};
  if (transfer == put && (whole.flags & FI_INJECT) != 0) {
    if (size > max_inject_size) return refuse(FI_EMSGSIZE, "an inject has at most {} bytes", max_inject_size);
    for (const iovec& piece : local)
      std::ranges::copy(bytes(piece.iov_base, piece.iov_len), std::back_inserter(copy));
    copied = {copy.data(), size};
    local = {&copied, 1};
  }
  Cutter<iovec, &iovec::iov_base, &iovec::iov_len> pieces(local, 1);
  return whole.post_parts(ep, transfer == put ? Operation::put : Operation::get, remote, std::move(copy),
                          [&](const fi_rma_iov& range, const OneSided& how) {
                            const std::span<const iovec> part = pieces.next(range.len);
                            return transfer(ep, part.data(), part.size(), how);
                          });
} catch (const std::bad_alloc&) {
  return -FI_ENOMEM;
}

template <auto transfer>
ssize_t described(fid_ep* ep, const fi_msg_rma* it, std::uint64_t flags) {
  if (it->rma_iov_count > limits::remote_ranges)
    return refuse(FI_EINVAL, "rma_iov_count is {}, and the limit is {}", it->rma_iov_count,
                  limits::remote_ranges);
  std::size_t size = 0;
  std::size_t room = 0;
  for (const iovec& piece : std::span(it->msg_iov, it->iov_count)) size += piece.iov_len;
  for (const fi_rma_iov& range : std::span(it->rma_iov, it->rma_iov_count)) room += range.len;
  if (size > room) return refuse(FI_EINVAL, "msg_iov has {} bytes, but rma_iov has only {}", size, room);
  const fi_rma_iov first = it->rma_iov_count > 0 ? *it->rma_iov : fi_rma_iov{};
  const OneSided how{it->addr, first.addr, first.key, it->context, flags, data_if(flags, it->data)};
  return it->rma_iov_count > 1 ? in_parts<transfer>(ep, *it, size, how)
                               : transfer(ep, it->msg_iov, it->iov_count, how);
}

}  // namespace

// clang-format off
fi_ops_rma rma_ops{
    .size = sizeof(fi_ops_rma),
    .read = [](auto ep, auto buffer, auto size, auto, auto from, auto address, auto key, auto context) {
      return one_piece<get>(ep, buffer, size, {from, address, key, context});
    },
    .readv = [](auto ep, auto vector, auto, auto count, auto from, auto address, auto key, auto context) {
      return get(ep, vector, count, {from, address, key, context});
    },
    .readmsg = [](auto ep, auto it, auto flags) { return described<get>(ep, it, flags & ~FI_REMOTE_CQ_DATA); },
    .write = [](auto ep, auto buffer, auto size, auto, auto to, auto address, auto key, auto context) {
      return one_piece<put>(ep, buffer, size, {to, address, key, context});
    },
    .writev = [](auto ep, auto vector, auto, auto count, auto to, auto address, auto key, auto context) {
      return put(ep, vector, count, {to, address, key, context});
    },
    .writemsg = described<put>,
    .inject = [](auto ep, auto buffer, auto size, auto to, auto address, auto key) {
      return one_piece<put>(ep, buffer, size, {to, address, key, nullptr, OneSided::injected});
    },
    .writedata = [](auto ep, auto buffer, auto size, auto, auto data, auto to, auto address, auto key, auto context) {
      return one_piece<put>(ep, buffer, size, {to, address, key, context, OneSided::defaults, &data});
    },
    .injectdata = [](auto ep, auto buffer, auto size, auto data, auto to, auto address, auto key) {
      return one_piece<put>(ep, buffer, size, {to, address, key, nullptr, OneSided::injected, &data});
    }};
// clang-format on

}  // namespace sennit::provider
