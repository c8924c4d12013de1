#pragma once

// Puts, gets and atomics: loads and stores on a heap that is mapped here, and else the endpoint's.

#include <bit>

#include "job.hpp"

namespace sennit::shmem {

enum class Mode : bool { blocking, deferred };

/// Where the caller's buffer may be. To find out is a call to the driver, which takes longer than a store.
enum class Buffer : bool { on_host, anywhere };

struct SignalUpdate {
  std::uint64_t* address;
  std::uint64_t value;
  int op;
};

/// `count` blocks, each of `block` elements of `width` bytes. The strides count elements.
struct Strided {
  void* dest;
  const void* source;
  std::ptrdiff_t dest_stride;
  std::ptrdiff_t source_stride;
  std::size_t count;
  std::size_t width;
  std::size_t block = 1;

  [[nodiscard]] std::size_t block_size() const { return bytes_in(block, width); }
  [[nodiscard]] bool is_contiguous() const {
    return count == 0 || block == 0 || (dest_stride == source_stride && std::cmp_equal(dest_stride, block));
  }
  [[nodiscard]] std::byte* dest_at(std::size_t index) const {
    return static_cast<std::byte*>(dest) + static_cast<std::ptrdiff_t>(index * width) * dest_stride;
  }
  [[nodiscard]] const std::byte* source_at(std::size_t index) const {
    return static_cast<const std::byte*>(source) + static_cast<std::ptrdiff_t>(index * width) * source_stride;
  }
  /// Within this process.
  void copy() const;
};

Outcome put(shmem_ctx_t ctx, void* dest, const void* source, std::size_t size, int pe, Mode mode);
Outcome put_signal(shmem_ctx_t ctx, void* dest, const void* source, std::size_t size, int pe, Mode mode,
                   SignalUpdate signal);
Outcome put_strided(shmem_ctx_t ctx, const Strided& move, int pe);
Outcome get(shmem_ctx_t ctx, void* dest, const void* source, std::size_t size, int pe, Mode mode);
Outcome get_strided(shmem_ctx_t ctx, const Strided& move, int pe);
/// These two are for a local buffer that is known not to be on a GPU.
Outcome put_value(shmem_ctx_t ctx, void* dest, const void* source, std::size_t size, int pe);
Outcome get_value(shmem_ctx_t ctx, void* dest, const void* source, std::size_t size, int pe);
/// For words of 32 and 64 bits. `fetch` may be null.
template <typename Word>
Outcome atomic_word(shmem_ctx_t ctx, const void* dest, int pe, AtomicOp op, Word operand, Word compare,
                    void* fetch, Mode mode, Buffer result);

Outcome quiet(shmem_ctx_t ctx);
Outcome fence(shmem_ctx_t ctx);
/// A success in place of the failure of a PE that the program has acknowledged.
inline Outcome forgiving(Outcome outcome) {
  return outcome.status == SHMEMX_PE_FAILED ? job().failures.unacknowledged() : outcome;
}

bool is_accessible(int pe);
void* pointer_to(const void* address, int pe);

template <typename T>
T read_value(shmem_ctx_t ctx, const T* source, int pe, const char* routine) {
  T value;
  must(get_value(ctx, &value, source, sizeof value, pe), routine);
  return value;
}

template <typename T>
Outcome atomic(shmem_ctx_t ctx, const T* dest, int pe, AtomicOp op, T operand, T compare, T* fetch, Mode mode,
               Buffer result = Buffer::anywhere) {
  using Word = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
  return atomic_word(ctx, dest, pe, op, std::bit_cast<Word>(operand), std::bit_cast<Word>(compare), fetch,
                     mode, result);
}

template <typename T>
T fetch_value(shmem_ctx_t ctx, const T* dest, int pe, AtomicOp op, T operand, T compare,
              const char* routine) {
  T old;
  must(atomic(ctx, dest, pe, op, operand, compare, &old, Mode::blocking, Buffer::on_host), routine);
  return old;
}

}  // namespace sennit::shmem
