#pragma once

#include <unordered_map>

#include "sennit/remote.hpp"

namespace sennit::detail {

/// Bytes of a region that a peer has been found to have the right to. Good while Regions::holds() says so.
struct Grant {
  Errc status = Errc::ok;
  MutableBytes bytes{};
  Counter* counter = nullptr;
  Key key{};
  std::uint64_t serial = 0;
};

/// The memory that peers may read and write.
class Regions {
 public:
  struct Use {
    bool reads;
    bool writes;
  };

  /// `seed` is random, so that the keys of different endpoints differ.
  explicit Regions(std::uint64_t seed) : next_key_(seed) {}

  /// Throws std::bad_alloc.
  Result<Key> expose(MutableBytes memory, const RegionOptions& options);
  [[nodiscard]] bool revoke(Key key) { return regions_.erase(key) > 0; }
  void revoke_all() { regions_.clear(); }

  [[nodiscard]] Grant grant(Remote at, std::uint64_t size, Use use) const;
  /// Fails the grant if its region has been revoked, even if its key is in use again. Returns whether it is
  /// ok.
  bool holds(Grant& grant) const;

 private:
  struct Region {
    std::uintptr_t start;  // MPI's dynamic windows start at address 0, where no pointer may.
    std::uint64_t size;
    std::uint64_t serial;
    RegionOptions options;
  };

  std::unordered_map<Key, Region> regions_;
  std::uint64_t next_key_;
  std::uint64_t serial_ = 0;
};

}  // namespace sennit::detail
