#include "sennit/address_book.hpp"

#include "engine/peer/directory.hpp"

namespace sennit {

struct AddressBook::Impl : detail::Directory {};

AddressBook::AddressBook() noexcept = default;
AddressBook::AddressBook(AddressBook&& other) noexcept = default;
AddressBook& AddressBook::operator=(AddressBook&& other) noexcept = default;
AddressBook::~AddressBook() = default;

Result<std::uint32_t> AddressBook::add(const Address& address) try {
  if (address == Address()) return Status(Errc::invalid_argument, "the address is blank");
  if (impl_ == nullptr) impl_ = std::make_unique<Impl>();
  return static_cast<std::uint32_t>(impl_->intern(detail::Contact::of(address)));
} catch (const std::bad_alloc&) {
  return Errc::no_resources;
}

std::optional<std::uint32_t> AddressBook::find(const Address& address) const noexcept {
  const Peer peer =
      impl_ != nullptr && address != Address() ? impl_->find(detail::Contact::of(address)) : any_peer;
  return peer != any_peer ? std::optional(static_cast<std::uint32_t>(peer)) : std::nullopt;
}

std::optional<Address> AddressBook::at(std::uint32_t number) const noexcept {
  if (impl_ == nullptr || !impl_->knows(Peer{number})) return std::nullopt;
  return impl_->contact(Peer{number}).address();
}

}  // namespace sennit
