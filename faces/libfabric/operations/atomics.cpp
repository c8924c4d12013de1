// fi_atomic: libfabric's ten calls as one, and its four questions as another.

#include <cstring>

#include "operations/one_sided.hpp"

namespace sennit::provider {
namespace {

static_assert(static_cast<int>(AtomicType::uint128) == FI_UINT128 &&
                  static_cast<int>(AtomicOp::swap_masked) == FI_MSWAP,
              "Sennit lists types and operations in libfabric's order");

using Arrays = std::span<const fi_ioc>;

/// The size of an element, or 0. `family` is 0, FI_FETCH_ATOMIC or FI_COMPARE_ATOMIC.
std::size_t element_size(fi_datatype type, fi_op op, std::uint64_t family) {
  if (type > FI_UINT128 || op > FI_MSWAP || (op >= FI_CSWAP) != (family == FI_COMPARE_ATOMIC) ||
      (op == FI_ATOMIC_READ && family == 0)) {
    return 0;
  }
  return atomic_size(static_cast<AtomicOp>(op), static_cast<AtomicType>(type));
}

std::uint64_t family_of(Arrays compares, Arrays results) {
  return !compares.empty() ? FI_COMPARE_ATOMIC : !results.empty() ? FI_FETCH_ATOMIC : 0;
}

template <std::uint64_t family>
int valid(fid_ep* /*ep*/, fi_datatype type, fi_op op, std::size_t* count) {
  const std::size_t size = element_size(type, op, family);
  if (size == 0) return -FI_EOPNOTSUPP;
  *count = max_atomic_size / size;
  return 0;
}

/// Arrays laid end to end.
class Joined {
 public:
  /// False if they are too long.
  bool join(Arrays arrays, std::size_t element) {
    for (const fi_ioc& array : arrays) {
      if (array.count > storage_.size() || array.count * element > storage_.size() - size_) return false;
      if (arrays.size() == 1) {
        start_ = static_cast<const std::byte*>(array.addr);
      } else if (array.count > 0) {
        std::memcpy(&storage_[size_], array.addr, array.count * element);
      }
      size_ += array.count * element;
    }
    return true;
  }
  [[nodiscard]] Bytes bytes() const { return {start_, size_}; }

 private:
  std::array<std::byte, max_atomic_size> storage_;
  const std::byte* start_ = storage_.data();
  std::size_t size_ = 0;
};

ssize_t post(fid_ep* ep, fi_datatype type, fi_op op, Arrays operands, Arrays compares, Arrays results,
             const OneSided& how) {
  const std::size_t element = element_size(type, op, family_of(compares, results));
  if (element == 0) {
    return refuse(FI_EOPNOTSUPP, "this call cannot do {} on {}", spell(op, FI_TYPE_ATOMIC_OP),
                  spell(type, FI_TYPE_ATOMIC_TYPE));
  }
  Joined operand;
  Joined compare;
  if ((op != FI_ATOMIC_READ && !operand.join(operands, element)) || !compare.join(compares, element) ||
      results.size() > max_segments) {
    return refuse(FI_EMSGSIZE, "an atomic operation takes at most {} bytes, and {} result arrays",
                  max_atomic_size, max_segments);
  }
  const Atomic atomic{static_cast<AtomicOp>(op), static_cast<AtomicType>(type), operand.bytes(),
                      compare.bytes()};
  const auto room_of = [&](const fi_ioc& array) { return room(array.addr, array.count * element); };
  return how.post(
      ep, !results.empty(), [&](sennit::Endpoint& core, Peer peer, Remote at, const RemoteOptions& options) {
        if (results.empty()) return core.atomic(peer, at, atomic, options);
        if (results.size() == 1) return core.fetch_atomic(peer, at, atomic, room_of(results[0]), options);
        std::array<MutableBytes, max_segments> pieces;
        std::ranges::transform(results, pieces.begin(), room_of);
        return core.fetch_atomic(peer, at, atomic,
                                 std::span<const MutableBytes>(pieces).first(results.size()), options);
      });
}

[[gnu::noinline]] ssize_t in_parts(fid_ep* ep, const fi_msg_atomic& it, Arrays compares, Arrays results,
                                   const OneSided& whole) {
  const std::array<Arrays, 3> all{Arrays(it.msg_iov, it.iov_count), compares, results};
  const std::span remote(it.rma_iov, it.rma_iov_count);
  const auto elements = [](auto arrays) {
    std::size_t count = 0;
    for (const auto& array : arrays) count += array.count;
    return count;
  };
  const std::size_t count = elements(remote);
  const std::size_t element = element_size(it.datatype, it.op, family_of(compares, results));
  if (element == 0)
    return post(ep, it.datatype, it.op, all[0], compares, results, whole);  // It says why not.
  for (const Arrays arrays : all) {
    const bool unused = arrays.empty() || (arrays.data() == it.msg_iov && it.op == FI_ATOMIC_READ);
    if (arrays.size() > max_segments || count > max_atomic_size / element ||
        (!unused && elements(arrays) != count) || std::ranges::count(remote, 0U, &fi_rma_ioc::count) > 0)
      return refuse(
          FI_EINVAL,
          "an atomic's ranges must not be empty, and must add up to its arrays and to at most {} bytes",
          max_atomic_size);
  }
  using Elements = Cutter<fi_ioc, &fi_ioc::addr, &fi_ioc::count>;
  Elements operands(all[0], element);
  Elements compared(compares, element);
  Elements fetched(results, element);
  return whole.post_parts(ep, results.empty() ? Operation::atomic : Operation::fetch_atomic, remote, {},
                          [&](const fi_rma_ioc& range, const OneSided& how) {
                            return post(ep, it.datatype, it.op, operands.next(range.count),
                                        compared.next(range.count), fetched.next(range.count), how);
                          });
}

ssize_t described(fid_ep* ep, const fi_msg_atomic* it, Arrays compares, Arrays results, std::uint64_t flags) {
  if (it->rma_iov_count == 0 || it->rma_iov_count > limits::remote_ranges)
    return refuse(FI_EINVAL, "rma_iov_count is {}, and must be from 1 to {}", it->rma_iov_count,
                  limits::remote_ranges);
  const OneSided how{it->addr, it->rma_iov->addr,       it->rma_iov->key, it->context,
                     flags,    data_if(flags, it->data)};
  return it->rma_iov_count > 1
             ? in_parts(ep, *it, compares, results, how)
             : post(ep, it->datatype, it->op, {it->msg_iov, it->iov_count}, compares, results, how);
}

std::array<fi_ioc, 1> one(const void* array, std::size_t count) {
  return {{{const_cast<void*>(array), count}}};
}

}  // namespace

int query_atomic(fid_domain* /*domain*/, fi_datatype type, fi_op op, fi_atomic_attr* attributes,
                 std::uint64_t flags) {
  if (flags != 0 && flags != FI_FETCH_ATOMIC && flags != FI_COMPARE_ATOMIC)
    return flags == FI_TAGGED ? -FI_ENOSYS : -FI_EBADFLAGS;
  const std::size_t size = element_size(type, op, flags);
  if (size == 0) return -FI_EOPNOTSUPP;
  if (attributes != nullptr) *attributes = {.count = max_atomic_size / size, .size = size};
  return 0;
}

// clang-format off
fi_ops_atomic atomic_ops{
    .size = sizeof(fi_ops_atomic),
    .write = [](auto ep, auto operand, auto count, auto, auto to, auto address, auto key, auto type, auto op,
                auto context) {
      return post(ep, type, op, one(operand, count), {}, {}, {to, address, key, context});
    },
    .writev = [](auto ep, auto operands, auto, auto count, auto to, auto address, auto key, auto type, auto op,
                 auto context) {
      return post(ep, type, op, {operands, count}, {}, {}, {to, address, key, context});
    },
    .writemsg = [](auto ep, auto it, auto flags) { return described(ep, it, {}, {}, flags); },
    .inject = [](auto ep, auto operand, auto count, auto to, auto address, auto key, auto type, auto op) {
      return post(ep, type, op, one(operand, count), {}, {}, {to, address, key, nullptr, OneSided::injected});
    },
    .readwrite = [](auto ep, auto operand, auto count, auto, auto result, auto, auto to, auto address, auto key,
                    auto type, auto op, auto context) {
      return post(ep, type, op, one(operand, count), {}, one(result, count), {to, address, key, context});
    },
    .readwritev = [](auto ep, auto operands, auto, auto count, auto results, auto, auto result_count, auto to,
                     auto address, auto key, auto type, auto op, auto context) {
      return post(ep, type, op, {operands, count}, {}, {results, result_count}, {to, address, key, context});
    },
    .readwritemsg = [](auto ep, auto it, auto results, auto, auto result_count, auto flags) {
      return described(ep, it, {}, {results, result_count}, flags);
    },
    .compwrite = [](auto ep, auto operand, auto count, auto, auto compare, auto, auto result, auto, auto to,
                    auto address, auto key, auto type, auto op, auto context) {
      return post(ep, type, op, one(operand, count), one(compare, count), one(result, count),
                  {to, address, key, context});
    },
    .compwritev = [](auto ep, auto operands, auto, auto count, auto compares, auto, auto compare_count, auto results,
                     auto, auto result_count, auto to, auto address, auto key, auto type, auto op, auto context) {
      return post(ep, type, op, {operands, count}, {compares, compare_count}, {results, result_count},
                  {to, address, key, context});
    },
    .compwritemsg = [](auto ep, auto it, auto compares, auto, auto compare_count, auto results, auto,
                       auto result_count, auto flags) {
      return described(ep, it, {compares, compare_count}, {results, result_count}, flags);
    },
    .writevalid = valid<0>,
    .readwritevalid = valid<FI_FETCH_ATOMIC>,
    .compwritevalid = valid<FI_COMPARE_ATOMIC>};
// clang-format on

}  // namespace sennit::provider
