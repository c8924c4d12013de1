#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "sennit/address.hpp"

namespace sennit {
inline namespace v1 {

/// Numbers addresses from 0, and keeps them in about half their size. For layers built on Sennit that must
/// hold a job's addresses before, or apart from, any endpoint.
class SENNIT_API AddressBook {
 public:
  AddressBook() noexcept;
  AddressBook(AddressBook&& other) noexcept;
  AddressBook& operator=(AddressBook&& other) noexcept;
  ~AddressBook();

  /// The same address always gives the same number.
  Result<std::uint32_t> add(const Address& address);
  [[nodiscard]] std::optional<std::uint32_t> find(const Address& address) const noexcept;
  [[nodiscard]] std::optional<Address> at(std::uint32_t number) const noexcept;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace v1
}  // namespace sennit
