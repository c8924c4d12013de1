#pragma once

#include <map>
#include <memory>
#include <set>
#include <unordered_map>

#include "base/gpu_memory.hpp"
#include "base/random.hpp"
#include "link/rdma_op.hpp"

namespace sennit::detail {

/// Memory that is the endpoint's own, and the peers that have been given a window or a remote key on it.
struct Shareable {
  std::unique_ptr<Allocation> allocation;
  std::unique_ptr<MemoryRegion> memory_region;
  std::set<Peer> guests;
};

/// A region whose memory may be handed to a NIC or to a peer's GPU once, for all its uses.
struct Registered {
  Key key;
  std::uint64_t serial;
  RegisteredMemory memory;
  std::uint64_t allocation;    ///< Of GPU memory.
  std::set<Peer> importers{};  ///< Those that have had its GpuGrant.
};

/// Bytes of a region that a peer may access, for as long as Regions::holds() says so.
struct Grant {
  Errc status = Errc::ok;
  MutableBytes bytes{};
  std::array<Counter*, 2> counters{};
  Key key{};
  std::uint64_t serial = 0;
  Shareable* shareable = nullptr;
  GpuMemory* gpu = nullptr;  ///< Null for host memory.
  bool unattended = false;   ///< It may be served while the program is away.
};

/// The memory that peers may read and write.
class Regions {
 public:
  struct Use {
    bool reads;
    bool writes;
  };

  explicit Regions(Random& random) : random_(random) {}

  /// `allocation`, if there is one, is `memory`. Throws std::bad_alloc.
  Result<Key> expose(MutableBytes memory, const RegionOptions& options,
                     std::unique_ptr<Allocation> allocation = {}, GpuMemory* gpu = nullptr);
  /// Returns the peers that have a window or remote key on it, or nothing if there is no such region.
  std::optional<std::set<Peer>> revoke(Key key);
  [[nodiscard]] bool empty() const { return regions_.empty(); }
  /// Refuses every access from now on, but frees no memory.
  void close();

  [[nodiscard]] Grant grant(Remote at, std::uint64_t size, Use use);
  /// Null if there is no such region.
  [[nodiscard]] const Terms* find_terms(Key key) const;
  /// For reading bytes that lie in allocated memory. It is `shareable` only if they do.
  [[nodiscard]] Grant grant_allocated(Bytes bytes);
  /// The region that holds the bytes, if it must be revoked before its memory is freed, or is GPU memory that
  /// has not been. Any other may have been unmapped since a NIC registered it.
  [[nodiscard]] Registered* find_registered(Bytes bytes);
  /// Returns whether the grant is still ok. Revoking its region fails it, even if the key is reused.
  bool holds(Grant& grant) const;

 private:
  struct Region {
    std::uintptr_t start;  // MPI's dynamic windows start at address 0, where no pointer may.
    Terms terms;
    std::uint64_t serial;
    Counter* reads;
    Counter* writes;
    Counter* changes;
    Shareable owned;
    GpuMemory* gpu;
    bool unattended;
  };

  std::unordered_map<Key, Region> regions_;
  std::map<std::uintptr_t, Key, std::greater<>> allocated_;               // By their starts.
  std::multimap<std::uintptr_t, Registered, std::greater<>> registered_;  // Likewise.
  Random& random_;
  std::uint64_t serial_ = 0;
};

}  // namespace sennit::detail
