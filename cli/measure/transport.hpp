#pragma once

// What the traffic patterns ask of a library.

#include <concepts>
#include <cstdint>

#include "measure/control.hpp"

namespace bench {

/// The tag of every message that is not given another.
inline constexpr std::uint64_t kTag = 1;
/// An MPI's ordinary receives ignore its protocol bits, which rules out matching on the exact tag.
inline constexpr std::uint64_t kIgnore = std::uint64_t{3} << 32;

/// An ordered pipe of messages to the other process. send() and receive() may block or may only start the
/// operation. finish() waits for all that were started, and poll() makes progress without waiting.
template <typename T>
concept Transport = requires(T transport, ConstBytes outgoing, Bytes incoming) {
  transport.send(outgoing);
  transport.receive(incoming);
  transport.finish();
  transport.poll();
};

/// A Transport that matches by tag, and whose send() and receive() only start the operation.
template <typename T>
concept Matching = Transport<T> && requires(T transport, ConstBytes outgoing, Bytes incoming) {
  transport.send(outgoing, kTag);
  transport.receive(incoming, kTag);
};

/// A Transport that blocks, but can send one message while it receives another of the same size.
template <typename T>
concept Duplex = Transport<T> && requires(T transport, ConstBytes outgoing, Bytes incoming) {
  transport.send_and_receive(outgoing, incoming);
};

/// Both processes construct a T::Window at the same point, each exposing some memory. Its operations act on
/// the start of the other's memory, and return once they have taken effect there.
template <typename T>
concept OneSided = Transport<T> && std::constructible_from<typename T::Window, T&, Bytes, const Control&> &&
    requires(typename T::Window window, ConstBytes outgoing, Bytes incoming, std::uint64_t word) {
  window.put(outgoing);
  window.get(incoming);
  word = window.fetch_add(word);
};

}  // namespace bench
