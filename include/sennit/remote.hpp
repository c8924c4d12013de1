#pragma once

// The vocabulary of one-sided operations.

#include <memory>

#include "sennit/operation.hpp"

namespace sennit {
inline namespace v1 {

/// Names a region: to the peers that are told it, and as the local side of a batch.
enum class Key : std::uint64_t {};

struct RegionOptions {
  bool readable = true;
  bool writable = true;
  bool sparse = false;  ///< Only for allocate(): a page is allocated when it is first touched.
  /// Only for expose(): the endpoint's thread serves it while the program makes no calls, as it does
  /// allocated memory. The region must then be revoked before its memory is freed, at exit too.
  bool unattended = false;
  std::optional<Key> key{};    ///< If none is chosen, it is random.
  std::uint64_t base = 0;      ///< The offset by which peers name the first byte.
  Counter* reads = nullptr;    ///< Counts gets, and atomics that fetch.
  Counter* writes = nullptr;   ///< Counts puts, and other atomics.
  Counter* changes = nullptr;  ///< Counts puts, and every atomic but `read`.
  std::array<std::uint64_t, 2> reserved{};
};

/// What Endpoint::allocate() gives.
struct Allocated {
  MutableBytes memory{};
  Key key{};
};

/// A peer's allocated memory, as Endpoint::map() gives it. It stays mapped for as long as a copy of this
/// lives.
struct Mapped {
  /// A word of the peer's that stops being `open`, for good.
  struct Latch {
    const std::atomic<std::uint32_t>* word = nullptr;
    std::uint32_t open = 0;
  };

  MutableBytes memory{};
  Latch region{};  ///< Shuts when the region is revoked or its endpoint closes.
  Latch owner{};   ///< Shuts when that endpoint is destroyed or its process ends.
  std::shared_ptr<const void> keeper{};

  /// Only for one that map() gave. Once this is false, the memory is no longer the peer's and its contents
  /// mean nothing.
  [[nodiscard]] bool is_open() const noexcept {
    return region.word->load(std::memory_order_acquire) == region.open &&
           owner.word->load(std::memory_order_acquire) == owner.open;
  }
};

/// A place in a peer's region.
struct Remote {
  Key key{};
  std::uint64_t offset = 0;
};

/// A 64-bit word that a put changes atomically once its bytes are in place.
struct Signal {
  Remote at{};
  std::uint64_t value = 0;
  bool add = false;  ///< Else the word is set.
};

/// For put(), get() and the atomics. Each completes when the peer has done it, and so with its true status.
struct RemoteOptions {
  void* context = nullptr;
  std::optional<std::uint64_t> data{};  ///< Gives the peer a notice. Of gets, only a batch's takes it.
  std::optional<Signal> signal{};       ///< Only for put().
  bool quiet = false;                   ///< Yield a completion only on failure.
  bool copy = false;  ///< Only for put(): the buffer is free on return. At most max_inject_size bytes.
  /// Start only when every earlier operation to this peer has taken effect, and fail if one has failed.
  bool fence = false;
  /// It need not wait for earlier gets and calls to this peer, and does not share an earlier failure.
  bool unordered = false;
  /// It is a further part of something that has been accepted, so the limits on what is outstanding do not
  /// make it `busy`.
  bool continues = false;
  Counter* counter = nullptr;
  Duration timeout = forever;  ///< Then it is cancelled, and ends as `timed_out`.
  std::array<std::uint64_t, 2> reserved{};
};

/// Ranges that move between a region here and one of a peer's, as Endpoint::prepare() has checked them.
enum class Batch : std::uint64_t {};

/// The most ranges in a batch, and in a selection.
inline constexpr std::size_t max_batch_ranges = 1 << 24;

/// The offsets are those by which peers name each region's bytes.
struct Range {
  std::uint64_t local = 0;
  std::uint64_t remote = 0;
  std::uint64_t size = 0;
};

/// The ranges of a batch that are to move, by their indices. The lists are free when the call returns.
struct Selection {
  std::optional<std::span<const std::uint32_t>> indices{};  ///< Without it, all of them.
  /// Gives each the remote offset of another range, which must have the same size.
  std::optional<std::span<const std::uint32_t>> remote_indices{};
};

enum class AtomicType : std::uint8_t {
  int8,
  uint8,
  int16,
  uint16,
  int32,
  uint32,
  int64,
  uint64,
  float32,
  float64,
  complex_float32,
  complex_float64,
  long_double,
  complex_long_double,
  int128,
  uint128,
};

/// The conditional swaps store the operand if `compare` stands in that relation to the target.
enum class AtomicOp : std::uint8_t {
  min,
  max,
  sum,
  product,
  logical_or,
  logical_and,
  bit_or,
  bit_and,
  logical_xor,
  bit_xor,
  read,
  write,
  swap_if_equal,
  swap_if_not_equal,
  swap_if_less_or_equal,
  swap_if_less,
  swap_if_greater_or_equal,
  swap_if_greater,
  swap_masked,  ///< Stores the operand's bits where `compare` has ones.
};

/// The longest operand of one atomic operation, in bytes.
inline constexpr std::size_t max_atomic_size = 2048;

/// An operation on each of an array of elements, atomic for each. The spans that it uses are equally long.
struct Atomic {
  AtomicOp op = AtomicOp::read;
  AtomicType type = AtomicType::uint64;
  Bytes operand{};  ///< Not for `read`. Free when the call returns.
  Bytes compare{};  ///< Only for the swaps. Free when the call returns.
};

/// The size of an element, or 0 if `op` makes no sense for `type`.
SENNIT_API std::size_t atomic_size(AtomicOp op, AtomicType type) noexcept;

}  // namespace v1
}  // namespace sennit
