#pragma once

// Between the C API's types and the C++ API's.

#include <algorithm>
#include <cstring>

#include "sennit/sennit.h"
#include "sennit/sennit.hpp"

struct sennit_endpoint {
  sennit::Endpoint it;
};

namespace sennit::c {

static_assert(SENNIT_MISMATCH == static_cast<int>(Errc::mismatch) &&
              SENNIT_OP_GET_NOTICE == static_cast<int>(Operation::get_notice) &&
              SENNIT_LEVEL_MATCHED == static_cast<int>(Level::matched) &&
              SENNIT_SWAP_MASKED == static_cast<int>(AtomicOp::swap_masked) &&
              SENNIT_BIT_XOR == static_cast<int>(ReduceOp::bit_xor) &&
              SENNIT_UINT128 == static_cast<int>(AtomicType::uint128) &&
              SENNIT_EXCLUSIVE_SCAN == static_cast<int>(Collective::Kind::exclusive_scan) &&
              SENNIT_LOG_DEBUG == static_cast<int>(LogLevel::debug));
static_assert(SENNIT_MAX_INJECT_SIZE == max_inject_size && SENNIT_MAX_SEGMENTS == max_segments &&
              SENNIT_MAX_ATOMIC_SIZE == max_atomic_size && SENNIT_MAX_BATCH_RANGES == max_batch_ranges);
static_assert(sizeof(sennit_counter) == sizeof(Counter) && sizeof(sennit_address) == Address::size &&
              sizeof(sennit_block) == sizeof(Block) && sizeof(sennit_range) == sizeof(Range));
static_assert(sizeof(sennit_completion) == sizeof(Completion) &&
              offsetof(sennit_completion, peer) == offsetof(Completion, peer) &&
              offsetof(sennit_completion, released) == offsetof(Completion, released));

/// Keeps the message for sennit_last_error().
[[gnu::noinline]] sennit_status note_failure(const Status& status) noexcept;

inline sennit_status to_c(const Status& status) noexcept { return status ? SENNIT_OK : note_failure(status); }

/// `keep` is given the value, if there is one.
template <typename T, typename Keep>
sennit_status to_c(Result<T> result, Keep keep) {
  if (!result) return note_failure(result.status());
  keep(*result);
  return SENNIT_OK;
}

/// For a call that allocates.
template <typename Call>
sennit_status guarded(Call call) noexcept try {
  return call();
} catch (const std::bad_alloc&) {
  return note_failure(Errc::no_resources);
}

/// An enumerator that is out of range stays so.
template <typename Enum>
Enum narrow(unsigned value) {
  return static_cast<Enum>(std::min(value, 255U));
}

inline Bytes bytes(const void* data, std::size_t size) { return {static_cast<const std::byte*>(data), size}; }
inline MutableBytes room(void* data, std::size_t size) { return {static_cast<std::byte*>(data), size}; }
inline Counter* counter_of(sennit_counter* counter) { return reinterpret_cast<Counter*>(counter); }

inline sennit_address to_c(const Address& address) {
  sennit_address copy;
  std::memcpy(copy.bytes, address.bytes().data(), sizeof copy.bytes);
  return copy;
}

inline sennit_text to_text(std::string_view words) {
  sennit_text text{};
  words.copy(text.chars, sizeof text.chars - 1);
  return text;
}

/// Gives `use` the address, unless the bytes are not one.
template <typename Use>
sennit_status with_address(const sennit_address* address, Use use) noexcept {
  return guarded([&] {
    const Result<Address> read = Address::from_bytes(bytes(address->bytes, sizeof address->bytes));
    return read ? use(*read) : note_failure(read.status());
  });
}

/// Throws std::bad_alloc.
inline std::map<std::string, std::string> settings_of(const sennit_setting* settings, std::size_t count) {
  std::map<std::string, std::string> all;
  for (const sennit_setting& each : std::span(settings, count)) all[each.name] = each.value;
  return all;
}

/// A list with one piece too many is cut there, which is enough to have it refused.
template <typename Piece>
class Pieces {
 public:
  Pieces(const sennit_piece* pieces, std::size_t count) : count_(std::min(count, pieces_.size())) {
    for (std::size_t i = 0; i < count_; ++i) pieces_[i] = room(pieces[i].data, pieces[i].size);
  }
  [[nodiscard]] std::span<const Piece> all() const { return std::span(pieces_).first(count_); }

 private:
  std::array<Piece, max_segments + 1> pieces_;
  std::size_t count_;
};
using Sources = Pieces<Bytes>;
using Targets = Pieces<MutableBytes>;

/// Reads an operation's options as each kind of C++ call takes them.
class Options {
 public:
  explicit Options(const sennit_options* given) : it_(given != nullptr ? *given : none) {}

  [[nodiscard]] Tag tag(std::uint64_t value) const { return has(SENNIT_UNTAGGED) ? untagged : Tag(value); }
  [[nodiscard]] std::uint64_t ignore() const { return it_.ignore; }

  /// Fills in the members that these options have.
  template <typename Wanted>
  [[nodiscard]] Wanted as() const {
    Wanted made;
    if constexpr (requires { made.context; }) made.context = it_.context;
    if constexpr (requires { made.data; }) {
      if (has(SENNIT_HAS_DATA)) made.data = it_.data;
    }
    if constexpr (requires { made.level; }) made.level = narrow<Level>(it_.level);
    if constexpr (requires { made.ignore; }) made.ignore = it_.ignore;
    if constexpr (requires { made.quiet; }) made.quiet = has(SENNIT_QUIET);
    if constexpr (requires { made.copy; }) made.copy = has(SENNIT_COPY);
    if constexpr (requires { made.fence; }) made.fence = has(SENNIT_FENCE);
    if constexpr (requires { made.unordered; }) made.unordered = has(SENNIT_UNORDERED);
    if constexpr (requires { made.borrow; }) made.borrow = has(SENNIT_BORROW);
    if constexpr (requires { made.failed; }) made.failed = has(SENNIT_FAILED);
    if constexpr (requires { made.counter; }) made.counter = counter_of(it_.counter);
    if constexpr (requires { made.timeout; })
      made.timeout = it_.timeout != 0 ? Duration(it_.timeout) : forever;
    if constexpr (requires { made.signal; }) {
      if (const sennit_signal* signal = it_.signal)
        made.signal = {{Key{signal->at.key}, signal->at.offset}, signal->value, signal->add};
    }
    return made;
  }

 private:
  static constexpr sennit_options none{};
  [[nodiscard]] bool has(std::uint32_t flag) const { return (it_.flags & flag) != 0; }

  const sennit_options& it_;
};

}  // namespace sennit::c
