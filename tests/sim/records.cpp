#include "sim/records.hpp"

namespace sennit::sim {

Bytes content(std::uint64_t number, std::size_t size) {
  constexpr std::size_t starts = 4093;
  static const auto noise = Dice(1).draw<std::array<std::byte, starts + longest_message>>();
  return Bytes(noise).subspan(number * 37 % starts, size);
}

Process& Records::behind(Process& owner, Peer peer) {
  if (!owner.process_of.contains(peer))
    owner.process_of[peer] = Network::process_at(owner.engine->contact_of(peer).value());
  return processes.at(owner.process_of[peer]);
}

bool Records::in_touch(const Process& one, const Process& other) {
  const auto has_dropped = [](const Process& who, const Process& whom) {
    return std::ranges::any_of(who.notebook.fates, [&](const auto& each) {
      const auto found = who.process_of.find(each.first);
      return each.second != Errc::cancelled && found != who.process_of.end() && found->second == whom.number;
    });
  };
  const Pipe& pipe = network.pipe(one.number, other.number);
  return pipe.ended == Errc::ok && !has_dropped(one, other) && !has_dropped(other, one);
}

}  // namespace sennit::sim
