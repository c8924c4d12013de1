#pragma once

#include <rdma/fi_domain.h>

#include <set>
#include <unordered_map>

#include "bindings.hpp"

namespace sennit::provider {

/// A table of addresses. Its indices serve for FI_AV_MAP too. Endpoints learn an entry when they first use
/// it.
class AddressVector final : public Object<AddressVector, fid_av, FI_CLASS_AV> {
 public:
  AddressVector(std::shared_ptr<Shared> domain, void* context);

  Bindings endpoints;
  int in_use() { return endpoints.in_use("address vector"); }

  /// Null if there is no such entry.
  [[nodiscard]] const Address* find(fi_addr_t index) const;
  /// FI_ADDR_NOTAVAIL if there is no such entry.
  fi_addr_t index_of(const Address& address);

 private:
  int insert(const void* addresses, std::size_t count, fi_addr_t* indices, std::uint64_t flags,
             void* context);
  int insert_service(const char* node, const char* service, fi_addr_t* index, std::uint64_t flags,
                     void* context);
  int remove(fi_addr_t* indices, std::size_t count, std::uint64_t flags);
  int lookup(fi_addr_t index, void* address, std::size_t* size);
  const char* to_text(const void* address, char* buffer, std::size_t* size);
  fi_addr_t add(const Address& address);

  std::vector<Address> entries_;
  std::set<fi_addr_t> free_;
  std::unordered_map<std::string, fi_addr_t>
      indices_;  // Of the first `indexed_` entries, and only for FI_SOURCE.
  std::size_t indexed_ = 0;
};

}  // namespace sennit::provider
