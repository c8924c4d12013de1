#include "collective/combine.hpp"

#include <algorithm>
#include <bit>
#include <complex>

#include "base/bytes.hpp"

namespace sennit {
namespace detail {
namespace {

// The 16-bit floating types are computed as floats, which have enough bits for that to round correctly. The
// conversions have no branches, so that their loops are vectorized.

std::uint32_t bits_of(float value) { return std::bit_cast<std::uint32_t>(value); }
float float_of(std::uint32_t bits) { return std::bit_cast<float>(bits); }
std::uint32_t choose(bool first, std::uint32_t one, std::uint32_t other) {
  const std::uint32_t mask = 0U - first;
  return (one & mask) | (other & ~mask);
}
/// Drops the lowest bits, to the nearest or else the even.
std::uint32_t round_off(std::uint32_t bits, unsigned dropped) {
  return (bits + (1U << (dropped - 1)) - 1 + (bits >> dropped & 1)) >> dropped;
}
constexpr std::uint32_t infinity = 0x7f800000;

struct Bfloat16 {
  using Stored = std::uint16_t;
  static float widen(Stored value) { return float_of(std::uint32_t{value} << 16); }
  static Stored narrow(float value) {
    const std::uint32_t bits = bits_of(value);
    return static_cast<Stored>(
        choose((bits & 0x7fffffff) > infinity, bits >> 16 | 0x40, round_off(bits, 16)));
  }
};

struct Float16 {
  using Stored = std::uint16_t;
  static constexpr std::uint32_t rebias = (127 - 15) << 23;

  static float widen(Stored value) {
    const std::uint32_t magnitude = value & 0x7fffU;
    const std::uint32_t normal = (magnitude << 13) + choose(magnitude >= 0x7c00, 2 * rebias, rebias);
    const std::uint32_t subnormal =
        bits_of(static_cast<float>(static_cast<std::int32_t>(magnitude)) * 0x1p-24F);
    return float_of((value & 0x8000U) << 16 | choose(magnitude < 0x400, subnormal, normal));
  }
  static Stored narrow(float value) {
    const std::uint32_t magnitude = bits_of(value) & 0x7fffffff;
    // The last bit of a float near one half is worth as much as that of a subnormal, so the addition rounds.
    const std::uint32_t subnormal = bits_of(float_of(magnitude) + 0.5F) - bits_of(0.5F);
    std::uint32_t result =
        choose(magnitude < bits_of(0x1p-14F), subnormal, round_off(magnitude - rebias, 13));
    result = choose(magnitude >= bits_of(0x1p16F), choose(magnitude > infinity, 0x7e00, 0x7c00), result);
    return static_cast<Stored>((bits_of(value) >> 16 & 0x8000) | result);
  }
};

/// Narrow unsigned integers are computed as `unsigned`, since `int` could overflow.
template <typename T, typename Wide = std::conditional_t<std::is_unsigned_v<T> && sizeof(T) < 4, unsigned, T>>
struct Native {
  using Stored = T;
  static Wide widen(T value) { return value; }
  template <typename Value>
  static T narrow(Value value) {
    return static_cast<T>(value);
  }
};

template <ReduceOp op, typename T>
auto reduce_pair(T left, T right) {
  if constexpr (op == ReduceOp::min) return right < left ? right : left;
  if constexpr (op == ReduceOp::max) return left < right ? right : left;
  if constexpr (op == ReduceOp::sum) return left + right;
  if constexpr (op == ReduceOp::product) return left * right;
  if constexpr (op == ReduceOp::logical_or) return (left | right) != 0;
  if constexpr (op == ReduceOp::logical_and) return left != 0 && right != 0;
  if constexpr (op == ReduceOp::logical_xor) return (left != 0) != (right != 0);
  if constexpr (op == ReduceOp::bit_or) return left | right;
  if constexpr (op == ReduceOp::bit_and) return left & right;
  if constexpr (op == ReduceOp::bit_xor) return left ^ right;
}

template <ReduceOp op, typename Type>
[[gnu::always_inline]] inline void combine_all(std::byte* to, const std::byte* left, const std::byte* right,
                                               std::size_t count) {
  using Stored = typename Type::Stored;
  for (std::size_t at = 0; at < count * sizeof(Stored); at += sizeof(Stored)) {
    store(to + at, Type::narrow(reduce_pair<op>(Type::widen(load<Stored>(left + at)),
                                                Type::widen(load<Stored>(right + at)))));
  }
}

/// A whole block is read before any of it is written, so the compiler need not fear that they overlap.
template <ReduceOp op, typename Type, std::size_t block>
[[gnu::always_inline]] inline void combine_blocks(std::byte* to, const std::byte* left,
                                                  const std::byte* right, std::size_t count) {
  constexpr std::size_t per_block = block / sizeof(typename Type::Stored);
  for (; count >= per_block; count -= per_block, to += block, left += block, right += block) {
    std::array<std::byte, block> results;
    combine_all<op, Type>(results.data(), left, right, per_block);
    store(to, results);
  }
  combine_all<op, Type>(to, left, right, count % per_block);
}

template <ReduceOp op, typename Type>
void with_baseline(std::byte* to, const std::byte* left, const std::byte* right, std::size_t count) {
  combine_blocks<op, Type, std::max<std::size_t>(16, sizeof(typename Type::Stored))>(to, left, right, count);
}

#ifdef __x86_64__
template <ReduceOp op, typename Type>
[[gnu::target("avx2")]] void with_avx2(std::byte* to, const std::byte* left, const std::byte* right,
                                       std::size_t count) {
  combine_blocks<op, Type, 32>(to, left, right, count);
}

template <ReduceOp op, typename Type>
[[gnu::target("avx512f,avx512bw,avx512dq,avx512vl")]] void with_avx512(std::byte* to, const std::byte* left,
                                                                       const std::byte* right,
                                                                       std::size_t count) {
  combine_blocks<op, Type, 64>(to, left, right, count);
}
#endif

template <ReduceOp op, typename Type>
Combine with([[maybe_unused]] InstructionSet set) {
#ifdef __x86_64__
  if constexpr (sizeof(typename Type::Stored) <= 8 && std::is_arithmetic_v<typename Type::Stored>) {
    if (set == InstructionSet::avx512) return with_avx512<op, Type>;
    if (set == InstructionSet::avx2) return with_avx2<op, Type>;
  }
#endif
  return with_baseline<op, Type>;
}

template <typename Type>
Combine for_numbers(ReduceOp op, InstructionSet set) {
  if (op == ReduceOp::sum) return with<ReduceOp::sum, Type>(set);
  return op == ReduceOp::product ? with<ReduceOp::product, Type>(set) : nullptr;
}

template <typename Type, typename Otherwise>
Combine for_ordered(ReduceOp op, InstructionSet set, Otherwise otherwise) {
  if (op == ReduceOp::min) return with<ReduceOp::min, Type>(set);
  return op == ReduceOp::max ? with<ReduceOp::max, Type>(set) : otherwise(op, set);
}

template <typename Type>
Combine for_reals(ReduceOp op, InstructionSet set) {
  return for_ordered<Type>(op, set, for_numbers<Type>);
}

template <typename Type>
Combine for_bits(ReduceOp op, InstructionSet set) {
  switch (op) {
    case ReduceOp::logical_or: return with_baseline<ReduceOp::logical_or, Type>;
    case ReduceOp::logical_and: return with_baseline<ReduceOp::logical_and, Type>;
    case ReduceOp::logical_xor: return with_baseline<ReduceOp::logical_xor, Type>;
    case ReduceOp::bit_or: return with<ReduceOp::bit_or, Type>(set);
    case ReduceOp::bit_and: return with<ReduceOp::bit_and, Type>(set);
    case ReduceOp::bit_xor: return with<ReduceOp::bit_xor, Type>(set);
    default: return for_numbers<Type>(op, set);
  }
}

/// Only the order depends on the sign.
template <typename T>
Combine for_integers(ReduceOp op, InstructionSet set) {
  return for_ordered<Native<T>>(op, set, for_bits<Native<std::make_unsigned_t<T>>>);
}

struct Kernels {
  std::size_t element_size;
  Combine (*choose)(ReduceOp, InstructionSet);
};

template <typename T>
constexpr Kernels integers{sizeof(T), for_integers<T>};
template <typename T>
constexpr Kernels reals{sizeof(T), for_reals<Native<T>>};
template <typename T>
constexpr Kernels complexes{2 * sizeof(T), for_numbers<Native<std::complex<T>>>};

/// In the order of DataType.
constexpr std::array kernels{integers<std::int8_t>,
                             integers<std::uint8_t>,
                             integers<std::int16_t>,
                             integers<std::uint16_t>,
                             integers<std::int32_t>,
                             integers<std::uint32_t>,
                             integers<std::int64_t>,
                             integers<std::uint64_t>,
                             reals<float>,
                             reals<double>,
                             complexes<float>,
                             complexes<double>,
                             reals<long double>,
                             complexes<long double>,
                             Kernels{2, for_reals<Float16>},
                             Kernels{2, for_reals<Bfloat16>}};

static_assert(std::ranges::all_of(kernels, [](const Kernels& each) {
  return std::has_single_bit(each.element_size);
}));

}  // namespace

InstructionSet best_instruction_set() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512vl"))
    return InstructionSet::avx512;
  if (__builtin_cpu_supports("avx2")) return InstructionSet::avx2;
#endif
  return InstructionSet::baseline;
}

Combine combine_for(Reduction reduction, InstructionSet set) {
  const auto type = static_cast<std::size_t>(reduction.type);
  return type < kernels.size() ? kernels[type].choose(reduction.op, set) : nullptr;
}

}  // namespace detail

std::size_t v1::element_size(Reduction reduction) noexcept {
  if (detail::combine_for(reduction, detail::InstructionSet::baseline) == nullptr) return 0;
  return detail::kernels[static_cast<std::size_t>(reduction.type)].element_size;
}

}  // namespace sennit
