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
ssize_t described(fid_ep* ep, const fi_msg_rma* it, std::uint64_t flags) {
  if (it->rma_iov_count > 1)
    return refuse(FI_EINVAL, "rma_iov_count is {}, and the limit is 1", it->rma_iov_count);
  const fi_rma_iov remote = it->rma_iov_count == 1 ? *it->rma_iov : fi_rma_iov{};
  std::size_t size = 0;
  for (const iovec& piece : std::span(it->msg_iov, it->iov_count)) size += piece.iov_len;
  if (size > remote.len)
    return refuse(FI_EINVAL, "msg_iov has {} bytes, but rma_iov has only {}", size, remote.len);
  return transfer(ep, it->msg_iov, it->iov_count,
                  {it->addr, remote.addr, remote.key, it->context, flags, data_if(flags, it->data)});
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
