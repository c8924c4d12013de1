#include "engine/rma/atomics.hpp"

#include <algorithm>
#include <bit>
#include <complex>
#include <tuple>

#include "base/bytes.hpp"

namespace sennit {
namespace detail {
namespace {

__extension__ using Int128 = __int128;
__extension__ using Uint128 = unsigned __int128;

/// In the order of AtomicType.
using Types = std::tuple<std::int8_t, std::uint8_t, std::int16_t, std::uint16_t, std::int32_t, std::uint32_t,
                         std::int64_t, std::uint64_t, float, double, std::complex<float>,
                         std::complex<double>, long double, std::complex<long double>, Int128, Uint128>;

template <typename T>
concept Ordered = requires(T left, T right) {
  left < right;
};
template <typename T>
concept Integer = requires(T left, T right) {
  left& right;
};

template <typename T>
T combine_integers(AtomicOp op, T target, T operand, T compare) {
  T wrapped{};
  switch (op) {
    case AtomicOp::sum: __builtin_add_overflow(target, operand, &wrapped); return wrapped;
    case AtomicOp::product: __builtin_mul_overflow(target, operand, &wrapped); return wrapped;
    case AtomicOp::bit_or: return target | operand;
    case AtomicOp::bit_and: return target & operand;
    case AtomicOp::bit_xor: return target ^ operand;
    default: return static_cast<T>((operand & compare) | (target & ~compare));
  }
}

template <typename T>
T combine(AtomicOp op, T target, T operand, T compare) {
  const auto truth = [](bool value) { return T(value ? 1 : 0); };
  switch (op) {
    case AtomicOp::read: return target;
    case AtomicOp::write: return operand;
    case AtomicOp::logical_or: return truth(target != T() || operand != T());
    case AtomicOp::logical_and: return truth(target != T() && operand != T());
    case AtomicOp::logical_xor: return truth((target != T()) != (operand != T()));
    case AtomicOp::swap_if_equal: return compare == target ? operand : target;
    case AtomicOp::swap_if_not_equal: return compare != target ? operand : target;
    default: break;
  }
  if constexpr (Ordered<T>) {
    switch (op) {
      case AtomicOp::min: return operand < target ? operand : target;
      case AtomicOp::max: return operand > target ? operand : target;
      case AtomicOp::swap_if_less_or_equal: return compare <= target ? operand : target;
      case AtomicOp::swap_if_less: return compare < target ? operand : target;
      case AtomicOp::swap_if_greater_or_equal: return compare >= target ? operand : target;
      case AtomicOp::swap_if_greater: return compare > target ? operand : target;
      default: break;
    }
  }
  if constexpr (Integer<T>) {
    return combine_integers(op, target, operand, compare);
  } else {
    return op == AtomicOp::sum ? target + operand : target * operand;
  }
}

// For the elements that the CPU cannot swap. Endpoints on several threads may expose the same memory.
std::atomic_flag wide_lock;

/// Returns the old value.
template <typename T>
T update(AtomicOp op, std::byte* target, T operand, T compare) {
  if constexpr (sizeof(T) <= sizeof(std::uint64_t)) {
    if (is_lock_free(target, sizeof(T))) {
      // A complex<float> may be misaligned for all that clang knows, so it would call libatomic.
      using Word = std::conditional_t<std::is_class_v<T>, std::uint64_t, T>;
      const std::atomic_ref word(*reinterpret_cast<Word*>(target));
      const auto next = [&](Word now) {
        return std::bit_cast<Word>(combine(op, std::bit_cast<T>(now), operand, compare));
      };
      Word old = word.load();
      while (op != AtomicOp::read && !word.compare_exchange_weak(old, next(old))) {
      }
      return std::bit_cast<T>(old);
    }
  }
  while (wide_lock.test_and_set(std::memory_order_acquire)) {
  }
  const T old = load<T>(target);
  if (op != AtomicOp::read) store(target, combine(op, old, operand, compare));
  wide_lock.clear(std::memory_order_release);
  return old;
}

// The widest that the CPU swaps at once. TSan would take a lock for 16 bytes, and not for their elements.
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)
using Block = Uint128;
#define SENNIT_SWAPS_BLOCKS gnu::target("cx16")
#else
using Block = std::uint64_t;
#define SENNIT_SWAPS_BLOCKS
#endif

/// A swap takes as long for a block as for one element. Returns how many bytes it has done.
template <typename T>
[[gnu::noinline, SENNIT_SWAPS_BLOCKS]] std::size_t update_blocks(AtomicOp op, MutableBytes target,
                                                                 const std::byte* operand,
                                                                 std::byte* result) {
  using Elements = std::array<T, sizeof(Block) / sizeof(T)>;
  std::size_t at = 0;
  for (; at + sizeof(Block) <= target.size(); at += sizeof(Block)) {
    std::array<std::uint64_t, sizeof(Block) / 8> halves{};
    for (std::size_t i = 0; i < halves.size(); ++i)
      halves[i] = std::atomic_ref(*reinterpret_cast<std::uint64_t*>(&target[at + 8 * i]))
                      .load(std::memory_order_relaxed);
    auto found = std::bit_cast<Block>(halves);
    Block old = 0;
    do {
      auto next = std::bit_cast<Elements>(old = found);
      for (std::size_t i = 0; i < next.size(); ++i)
        next[i] = combine(op, next[i], load<T>(operand + at + i * sizeof(T)), T());
      found =
          __sync_val_compare_and_swap(reinterpret_cast<Block*>(&target[at]), old, std::bit_cast<Block>(next));
    } while (found != old);
    if (result != nullptr) store(result + at, old);
  }
  return at;
}

template <typename T>
void apply(AtomicOp op, MutableBytes target, const std::byte* operand, const std::byte* compare,
           std::byte* result) {
  for (std::size_t at = 0; at < target.size(); at += sizeof(T)) {
    if constexpr (sizeof(T) <= sizeof(std::uint64_t)) {
      if (target.size() - at >= sizeof(Block) &&
          reinterpret_cast<std::uintptr_t>(&target[at]) % sizeof(Block) == 0 && op != AtomicOp::read &&
          !takes_compare(op)) [[unlikely]] {
        at +=
            update_blocks<T>(op, target.subspan(at), operand + at, result != nullptr ? result + at : nullptr);
        if (at == target.size()) return;
      }
    }
    const T old = update(op, &target[at], op != AtomicOp::read ? load<T>(operand + at) : T(),
                         takes_compare(op) ? load<T>(compare + at) : T());
    if (result != nullptr) store(result + at, old);
  }
}

struct TypeInfo {
  std::size_t size;
  bool ordered;
  bool integer;
  decltype(&apply<int>) run;
};

constexpr auto type_table = std::apply(
    []<typename... T>(T...) {
      return std::array{TypeInfo{sizeof(T), Ordered<T>, Integer<T>, apply<T>}...};
    },
    Types());
static_assert(std::ranges::all_of(type_table,
                                  [](const TypeInfo& type) { return std::has_single_bit(type.size); }));

}  // namespace

void apply_atomic(AtomicOp op, AtomicType type, MutableBytes target, const std::byte* operand,
                  const std::byte* compare, std::byte* result) {
  type_table[static_cast<std::size_t>(type)].run(op, target, operand, compare, result);
}

void apply_signal(std::byte* word, std::uint64_t value, bool add) {
  update<std::uint64_t>(add ? AtomicOp::sum : AtomicOp::write, word, value, 0);
}

}  // namespace detail

std::size_t v1::atomic_size(AtomicOp op, AtomicType type) noexcept {
  if (static_cast<std::size_t>(type) >= detail::type_table.size() || op > AtomicOp::swap_masked) return 0;
  const detail::TypeInfo& info = detail::type_table[static_cast<std::size_t>(type)];
  switch (op) {
    case AtomicOp::bit_or:
    case AtomicOp::bit_and:
    case AtomicOp::bit_xor:
    case AtomicOp::swap_masked: return info.integer ? info.size : 0;
    case AtomicOp::min:
    case AtomicOp::max:
    case AtomicOp::swap_if_less_or_equal:
    case AtomicOp::swap_if_less:
    case AtomicOp::swap_if_greater_or_equal:
    case AtomicOp::swap_if_greater: return info.ordered ? info.size : 0;
    default: return info.size;
  }
}

}  // namespace sennit
