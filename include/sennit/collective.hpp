#pragma once

// The vocabulary of collectives: operations that all the members of a group post, in the same order.

#include <vector>

#include "sennit/operation.hpp"

namespace sennit {
inline namespace v1 {

/// Some endpoints, this one among them, which are numbered by their ranks from 0.
enum class Group : std::uint64_t {};

inline constexpr std::size_t max_group_size = 1 << 24;

/// What Endpoint::members_of() gives.
struct Members {
  std::vector<Peer> peers{};  ///< By rank.
  std::size_t rank = 0;       ///< This endpoint's.
};

enum class DataType : std::uint8_t {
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
  float16,
  bfloat16,
};

/// Integers wrap. The logical and bitwise operations are for integers, and complex numbers have no order.
enum class ReduceOp : std::uint8_t {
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
};

struct Reduction {
  ReduceOp op = ReduceOp::sum;
  DataType type = DataType::float64;

  friend bool operator==(const Reduction&, const Reduction&) = default;
};

/// The size of an element, or 0 if the operation makes no sense for the type.
SENNIT_API std::size_t element_size(Reduction reduction) noexcept;

/// One member's part of a buffer, in bytes.
struct Block {
  std::size_t offset = 0;
  std::size_t size = 0;
};

/// What to do. A buffer that has a block for each member is cut into equal ones by rank, unless they are
/// listed. `source` and `result` may overlap in any way.
struct Collective {
  enum class Kind : std::uint8_t {
    barrier,
    broadcast,       ///< The root's `result` goes to every other's.
    reduce,          ///< The root's `result` is all the sources, combined.
    all_reduce,      ///< So is every member's.
    reduce_scatter,  ///< Each `result` is that member's block of all the sources, combined.
    gather,          ///< Each `source` goes to its block of the root's `result`.
    scatter,         ///< Each block of the root's `source` goes to that member's `result`.
    all_gather,      ///< Each `source` goes to its block of every `result`.
    all_to_all,      ///< Each block of a `source` goes to that member, in the sender's block of `result`.
    scan,            ///< Each `result` is the sources up to that member's, combined.
    exclusive_scan,  ///< The same without its own. The first member's `result` is left alone.
  };

  Kind kind = Kind::barrier;
  Bytes source{};
  MutableBytes result{};
  Reduction reduction{};
  std::size_t root = 0;
  /// The lists are free when the call returns. Set `varying` at every member if any has one.
  std::span<const Block> source_blocks{};
  std::span<const Block> result_blocks{};
  bool varying = false;
  std::array<std::uint64_t, 2> reserved{};
};

struct CollectiveOptions {
  void* context = nullptr;
  bool quiet = false;  ///< Yield a completion only on failure.
  Counter* counter = nullptr;
  Duration timeout = forever;  ///< Then it is cancelled, and ends as `timed_out`.
  std::array<std::uint64_t, 2> reserved{};
};

}  // namespace v1
}  // namespace sennit
