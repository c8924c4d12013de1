#pragma once

#include <rdma/fi_domain.h>

#include <set>

#include "bindings.hpp"

namespace sennit::provider {

/// A table of addresses. Its indices serve for FI_AV_MAP too. Endpoints learn an entry when they first use
/// it.
class AddressVector final : public Object<AddressVector, fid_av, FI_CLASS_AV> {
 public:
  AddressVector(std::shared_ptr<Shared> domain, int context_bits, void* context);

  Bindings endpoints;
  int in_use() { return endpoints.in_use("address vector"); }

  [[nodiscard]] std::optional<Address> find(fi_addr_t index) const;
  /// What fi_rx_addr() has been given: an entry, and the number of a receive context.
  [[nodiscard]] std::pair<fi_addr_t, std::size_t> split(fi_addr_t address) const;
  /// FI_ADDR_NOTAVAIL if there is no such entry.
  [[nodiscard]] fi_addr_t index_of(const Address& address) const;

 private:
  int insert(const void* addresses, std::size_t count, fi_addr_t* indices, std::uint64_t flags,
             void* context);
  int insert_service(const char* node, const char* service, fi_addr_t* index, std::uint64_t flags,
                     void* context);
  int remove(fi_addr_t* indices, std::size_t count, std::uint64_t flags);
  int lookup(fi_addr_t index, void* address, std::size_t* size);
  const char* to_text(const void* address, char* buffer, std::size_t* size);
  fi_addr_t add(const Address& address);
  void erase(std::uint32_t index);

  static constexpr std::uint32_t none = ~0U;

  int context_bits_;
  AddressBook book_;
  std::vector<std::uint32_t> entries_;                         // Numbers in the book.
  std::vector<std::uint32_t> indices_;                         // By number: its first entry.
  std::set<std::pair<std::uint32_t, std::uint32_t>> repeats_;  // Numbers and their further entries.
  std::set<fi_addr_t> free_;
};

}  // namespace sennit::provider
