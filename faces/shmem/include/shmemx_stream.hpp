#pragma once

// The calls of shmemx_device.hpp and shmemx_collective.hpp, which the host queues on a CUDA stream. Each
// returns whether that could be done. If the call then fails, shmemx_device_error() and every later quiet say
// so.

#include "shmemx_collective.hpp"

namespace sennit::device::on_stream {

namespace queued {

SENNIT_DEVICE inline void keep(shmemx_device_t device, int status) {
  if (status != SHMEMX_OK) platform::store(device->shared->error, static_cast<std::uint32_t>(status));
}

/// A put or a get, of which each block does a part.
struct Move {
  shmemx_device_t device;
  void* dest;
  const void* source;
  std::size_t size;
  int pe;
  bool is_put;

  [[nodiscard]] unsigned blocks() const {
    return size < 32 << 18 ? static_cast<unsigned>(size >> 18) + 1 : 32;
  }
  template <typename Group>
  SENNIT_DEVICE void operator()(Group group, unsigned block, unsigned count) const {
    const std::size_t share = size / count / 256 * 256;
    const std::size_t length = block + 1 < count ? share : size - block * share;
    void* const to = static_cast<char*>(dest) + block * share;
    const void* const from = static_cast<const char*>(source) + block * share;
    keep(device, is_put ? device::put(group, device, to, from, length, pe)
                        : device::get(group, device, to, from, length, pe));
  }
};

struct Call {
  enum Kind : std::uint8_t { put_signal, signal_wait, quiet, sync_all, barrier_all, broadcast };

  shmemx_device_t device;
  Kind kind;
  int pe = 0;
  std::uint64_t* signal = nullptr;
  std::uint64_t value = 0;
  int op = 0;
  void* dest = nullptr;
  const void* source = nullptr;
  std::size_t size = 0;

  template <typename Group>
  SENNIT_DEVICE int run(Group group) const {
    switch (kind) {
      case put_signal: return device::put_signal(group, device, dest, source, size, signal, value, op, pe);
      case signal_wait: return device::signal_wait(group, device, signal, op, value, pe).status();
      case quiet: return device::quiet(group, device);
      case sync_all: return device::sync_all(group, device);
      case barrier_all: return device::barrier_all(group, device);
      default: return device::broadcast(group, device, dest, source, size, pe);
    }
  }
  template <typename Group>
  SENNIT_DEVICE void operator()(Group group, unsigned /*block*/, unsigned /*count*/) const {
    keep(device, run(group));
  }
};

template <typename T>
struct Reduction {
  shmemx_device_t device;
  T* dest;
  const T* source;
  std::size_t length;
  Reduce op;

  template <typename Group>
  SENNIT_DEVICE void operator()(Group group, unsigned /*block*/, unsigned /*count*/) const {
    keep(device, device::reduce(group, device, dest, source, length, op));
  }
};

template <typename Work>
int launch(const Stream& stream, Work work, unsigned blocks = 1) {
  return platform::launch(stream, work, blocks) ? SHMEMX_OK : SHMEMX_NO_RESOURCES;
}

}  // namespace queued

[[nodiscard]] inline int put(const Stream& stream, shmemx_device_t device, void* dest, const void* source,
                             std::size_t size, int pe) {
  const queued::Move move{device, dest, source, size, pe, true};
  return queued::launch(stream, move, move.blocks());
}

[[nodiscard]] inline int get(const Stream& stream, shmemx_device_t device, void* dest, const void* source,
                             std::size_t size, int pe) {
  const queued::Move move{device, dest, source, size, pe, false};
  return queued::launch(stream, move, move.blocks());
}

[[nodiscard]] inline int put_signal(const Stream& stream, shmemx_device_t device, void* dest,
                                    const void* source, std::size_t size, std::uint64_t* signal,
                                    std::uint64_t value, int op, int pe) {
  return queued::launch(
      stream, queued::Call{device, queued::Call::put_signal, pe, signal, value, op, dest, source, size});
}

[[nodiscard]] inline int signal_wait(const Stream& stream, shmemx_device_t device, std::uint64_t* signal,
                                     int cmp, std::uint64_t value, int pe) {
  return queued::launch(stream, queued::Call{device, queued::Call::signal_wait, pe, signal, value, cmp});
}

[[nodiscard]] inline int quiet(const Stream& stream, shmemx_device_t device) {
  return queued::launch(stream, queued::Call{device, queued::Call::quiet});
}

[[nodiscard]] inline int sync_all(const Stream& stream, shmemx_device_t device) {
  return queued::launch(stream, queued::Call{device, queued::Call::sync_all});
}

[[nodiscard]] inline int barrier_all(const Stream& stream, shmemx_device_t device) {
  return queued::launch(stream, queued::Call{device, queued::Call::barrier_all});
}

[[nodiscard]] inline int broadcast(const Stream& stream, shmemx_device_t device, void* dest,
                                   const void* source, std::size_t size, int root) {
  return queued::launch(
      stream, queued::Call{device, queued::Call::broadcast, root, nullptr, 0, 0, dest, source, size});
}

template <typename T>
[[nodiscard]] int reduce(const Stream& stream, shmemx_device_t device, T* dest, const T* source,
                         std::size_t count, Reduce op) {
  return queued::launch(stream, queued::Reduction<T>{device, dest, source, count, op});
}

}  // namespace sennit::device::on_stream
