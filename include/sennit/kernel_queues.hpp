#pragma once

// For layers whose GPU kernels drive an mlx5 NIC themselves (IBGDA). None of an endpoint's guarantees covers
// these queues.

#include <array>
#include <memory>

#include "sennit/operation.hpp"

namespace sennit {
inline namespace v1 {

/// Reliable connections on the port that the environment's settings give an endpoint.
class SENNIT_API KernelQueues {
 public:
  /// In the formats of <infiniband/mlx5dv.h>. Both rings have a power of two of 64-byte entries.
  struct Queue {
    MutableBytes requests;
    MutableBytes completions;
    std::uint32_t* posted;    ///< The doorbell record of the send queue.
    std::uint32_t* consumed;  ///< That of the completion queue.
    std::uint64_t* doorbell;
    std::uint32_t number;
  };
  struct Keys {
    std::uint32_t local;
    std::uint32_t remote;
  };
  using Name = std::array<std::byte, 48>;

  /// Whether SENNIT_IBGDA is on.
  static bool wanted();
  static Result<KernelQueues> open(std::size_t count);

  /// Of the host or of a GPU. The NIC names it by its own addresses, until the last copy of this object goes.
  Result<Keys> add_region(MutableBytes memory, bool for_peers);
  /// What the other end passes to connect().
  [[nodiscard]] Name name(std::size_t index) const;
  Status connect(std::size_t index, const Name& other);
  [[nodiscard]] const Queue& queue(std::size_t index) const;

 private:
  struct Impl;

  std::shared_ptr<Impl> impl_;
};

}  // namespace v1
}  // namespace sennit
