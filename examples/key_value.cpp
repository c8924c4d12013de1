// A reader looks keys up in a store's hash table with one-sided gets, while the store makes no calls.
// Both are in one process here. Between processes, the store passes on its address and the table's key.

#include <array>
#include <iostream>
#include <optional>
#include <sennit/sennit.hpp>

namespace {

struct Slot {
  std::uint64_t key;  // 0 if the slot is free.
  std::uint64_t value;
};
constexpr std::size_t slots = 64;

void insert(std::span<Slot> table, Slot entry) {
  std::size_t at = entry.key % slots;
  while (table[at].key != 0) at = (at + 1) % slots;
  table[at] = entry;
}

std::optional<std::uint64_t> look_up(sennit::Endpoint& reader, sennit::Peer store, sennit::Key table,
                                     std::uint64_t key) {
  for (std::size_t at = key % slots;; at = (at + 1) % slots) {
    Slot slot{};
    reader.get(store, {table, at * sizeof slot}, std::as_writable_bytes(std::span(&slot, 1))).check();
    std::array<sennit::Completion, 1> scratch;
    for (const sennit::Completion& done : reader.wait(scratch)) sennit::Status(done.status).check();
    if (slot.key == key) return slot.value;
    if (slot.key == 0) return std::nullopt;
  }
}

}  // namespace

int main() try {
  // The store's thread serves a reader on another host. One on this host maps the table after its first get.
  auto store = sennit::Endpoint::open({.background_progress = true}).value();
  const sennit::Allocated table = store.allocate(slots * sizeof(Slot), {.writable = false}).value();
  for (std::uint64_t key = 8; key <= 256; key += 8)
    insert({reinterpret_cast<Slot*>(table.memory.data()), slots}, {key, key * key});

  auto reader = sennit::Endpoint::open().value();
  const sennit::Peer peer = reader.add_peer(store.address()).value();
  for (const std::uint64_t key : {16U, 144U, 17U}) {
    const std::optional<std::uint64_t> value = look_up(reader, peer, table.key, key);
    std::cout << key << ": " << (value ? std::to_string(*value) : "absent") << '\n';
  }
} catch (const sennit::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
