#pragma once

// The objects that a program holds. Each keeps its endpoint open.

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "session.hpp"

namespace sennit::python {

using namespace nb::literals;

/// A peer or a key is a plain integer in Python.
using PeerNumber = std::uint32_t;
using Data = std::optional<std::uint64_t>;

inline std::optional<PeerNumber> number_of(Peer peer) {
  return peer != any_peer ? std::optional(static_cast<PeerNumber>(peer)) : std::nullopt;
}
inline Peer peer_or_any(std::optional<PeerNumber> number) { return number ? Peer{*number} : any_peer; }

struct EndpointObject {
  std::shared_ptr<Owner> owner;

  [[nodiscard]] Session& session() const { return owner->session(); }
  [[nodiscard]] Endpoint& endpoint() const { return session().endpoint(); }
};

struct OperationObject : EndpointObject {
  explicit OperationObject(const EndpointObject& whose) : EndpointObject(whose) {}

  /// The call is given the endpoint, and runs without the GIL if it may copy `size` bytes.
  template <typename Post>
  OperationObject post(std::size_t size, Post call) && {
    // Giving the GIL up for less could cost the whole of another thread's turn with it.
    constexpr std::size_t least_long = 64 << 10;
    session().post(pending, size >= least_long, call);
    return std::move(*this);
  }
  [[nodiscard]] void* context() const { return pending.get(); }
  [[nodiscard]] Buffer& source() const { return pending->buffers[0]; }
  [[nodiscard]] Buffer& target() const { return pending->buffers[1]; }

  std::shared_ptr<Pending> pending = std::make_shared<Pending>();
};

using EndpointClass = nb::class_<EndpointObject>;

void bind_operations(nb::module_& module);
void bind_messages(nb::module_& module, EndpointClass& endpoint);
void bind_memory(nb::module_& module, EndpointClass& endpoint);
void bind_groups(nb::module_& module, EndpointClass& endpoint);

/// The index of `name` in `names`. `what` says what they are, for the exception.
std::size_t index_of(std::string_view name, std::span<const std::string_view> names, const char* what);

/// In the order of AtomicOp. ReduceOp has the first ten.
inline constexpr std::array<std::string_view, 19> operator_names{"min",
                                                                 "max",
                                                                 "sum",
                                                                 "product",
                                                                 "logical_or",
                                                                 "logical_and",
                                                                 "bit_or",
                                                                 "bit_and",
                                                                 "logical_xor",
                                                                 "bit_xor",
                                                                 "read",
                                                                 "write",
                                                                 "swap_if_equal",
                                                                 "swap_if_not_equal",
                                                                 "swap_if_less_or_equal",
                                                                 "swap_if_less",
                                                                 "swap_if_greater_or_equal",
                                                                 "swap_if_greater",
                                                                 "swap_masked"};

}  // namespace sennit::python
