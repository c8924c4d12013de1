#include "address_vector.hpp"

#include "endpoint.hpp"

#include "operations/unsupported_ops.hpp"

namespace sennit::provider {

AddressVector::AddressVector(std::shared_ptr<Shared> domain, int context_bits, void* context)
    : Object(std::move(domain), context), context_bits_(context_bits) {
  // Later releases of libfabric have more slots.
  static fi_ops_av table = [] {
    auto slots = all_unsupported<fi_ops_av>();
    slots.insert = method<&AddressVector::insert>;
    slots.insertsvc = method<&AddressVector::insert_service>;
    slots.remove = method<&AddressVector::remove>;
    slots.lookup = method<&AddressVector::lookup>;
    slots.straddr = method<&AddressVector::to_text>;
    return slots;
  }();
  ops = &table;
}

std::optional<Address> AddressVector::find(fi_addr_t index) const {
  return index < entries_.size() ? book_.at(entries_[index]) : std::nullopt;
}

std::pair<fi_addr_t, std::size_t> AddressVector::split(fi_addr_t address) const {
  if (context_bits_ == 0) return {address, 0};
  return {address << context_bits_ >> context_bits_, address >> (64 - context_bits_)};
}

fi_addr_t AddressVector::index_of(const Address& address) const {
  const std::uint32_t number = book_.find(address).value_or(none);
  return number < indices_.size() && indices_[number] != none ? indices_[number] : FI_ADDR_NOTAVAIL;
}

fi_addr_t AddressVector::add(const Address& address) {
  const Result<std::uint32_t> number = book_.add(address);
  if (!number) throw std::bad_alloc();
  if (*number >= indices_.size()) indices_.resize(*number + 1, none);
  if (free_.empty()) entries_.push_back(none);
  const auto index =
      static_cast<std::uint32_t>(free_.empty() ? entries_.size() - 1 : free_.extract(free_.begin()).value());
  if (indices_[*number] == none) {
    indices_[*number] = index;
  } else {
    repeats_.emplace(*number, index);
  }
  entries_[index] = *number;
  return index;
}

void AddressVector::erase(std::uint32_t index) {
  free_.insert(index);
  const std::uint32_t number = std::exchange(entries_[index], none);
  if (number == none || repeats_.erase({number, index}) > 0) return;
  const auto next = repeats_.lower_bound({number, 0});
  indices_[number] =
      next != repeats_.end() && next->first == number ? repeats_.extract(next).value().second : none;
}

int AddressVector::insert(const void* addresses, std::size_t count, fi_addr_t* indices, std::uint64_t flags,
                          void* context) {
  if ((flags & ~(FI_MORE | FI_SYNC_ERR)) != 0)
    return refuse(FI_EBADFLAGS, "fi_av_insert: flags {:#x} are not supported", flags);
  if (addresses == nullptr && count > 0) return refuse(FI_EINVAL, "fi_av_insert was given no addresses");
  int* errors = (flags & FI_SYNC_ERR) != 0 ? static_cast<int*>(context) : nullptr;
  std::size_t inserted = 0;
  for (std::size_t i = 0; i < count; ++i) {
    const Result<Address> address = read_address(addresses, i);
    const fi_addr_t index = address ? add(*address) : FI_ADDR_NOTAVAIL;
    if (indices != nullptr) indices[i] = index;
    if (errors != nullptr) errors[i] = address ? 0 : FI_EINVAL;
    if (!address && inserted == i)
      refuse(FI_EINVAL, "fi_av_insert: entry {} is {}", i, address.status().message());
    inserted += address ? 1U : 0U;
  }
  return static_cast<int>(inserted);
}

int AddressVector::insert_service(const char* node, const char* service, fi_addr_t* index,
                                  std::uint64_t flags, void* context) {
  const Result<Address> address = resolve(node, service);
  if (!address) return refuse(FI_EINVAL, "fi_av_insertsvc: {}", address.status().message());
  return insert(address->bytes().data(), 1, index, flags, context);
}

int AddressVector::remove(fi_addr_t* indices, std::size_t count, std::uint64_t flags) {
  if (flags != 0) return refuse(FI_EBADFLAGS, "fi_av_remove supports no flags");
  const std::span doomed(indices, count);
  for (const fi_addr_t index : doomed) {
    if (!find(index)) return refuse(FI_EINVAL, "fi_av_remove: there is no entry {}", index);
  }
  for (const fi_addr_t index : doomed) {
    erase(static_cast<std::uint32_t>(index));
    for (Endpoint* endpoint : endpoints.all()) endpoint->forget(index);
  }
  return 0;
}

int AddressVector::lookup(fi_addr_t index, void* address, std::size_t* size) {
  const std::optional<Address> found = find(index);
  if (!found) return refuse(FI_EINVAL, "fi_av_lookup: there is no entry {}", index);
  copy_address(*found, address, size);
  return 0;
}

const char* AddressVector::to_text(const void* address, char* buffer, std::size_t* size) {
  const Result<Address> known = read_address(address);
  const std::string text = !known                ? std::string(known.status().message())
                           : known->names_port() ? known->location()
                                                 : known->to_string();
  copy_text(text, buffer, std::exchange(*size, text.size() + 1));
  return buffer;
}

}  // namespace sennit::provider
