#pragma once

#include "link/rdma_op.hpp"
#include "link/verbs/device.hpp"

namespace sennit::detail::verbs {

/// What a peer reads of a PinnedBuffer: first the keys, if it has rails, and last the guard, since the buffer
/// may have been unpinned meanwhile.
struct Loan {
  std::uint64_t guard;
  std::array<std::uint32_t, max_ports> keys;  ///< By the lender's ports. 0 for none.
};

/// The table of one port's loans.
class Loans {
 public:
  /// By port. Null where there is none.
  using Registrations = std::array<std::shared_ptr<const ibv_mr>, max_ports>;

  Status start(const Device& device);
  /// Null if the table is full. Throws std::bad_alloc.
  std::unique_ptr<PinnedBuffer> lend(Bytes bytes, const Registrations& registrations);
  [[nodiscard]] std::uint32_t key() const { return registration_->rkey; }

  /// A RemoteBuffer's key says which of the lender's ports it is for.
  static constexpr std::uint64_t key_for(std::uint16_t port, std::uint32_t key) {
    return std::uint64_t{port + 1U} << 32 | key;
  }

 private:
  static constexpr std::size_t count = 224;

  Mapping table_;
  Owned<ibv_mr> registration_;
  std::uint64_t serial_ = 0;
  std::uint16_t port_ = 0;
};

}  // namespace sennit::detail::verbs
