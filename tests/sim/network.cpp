#include "sim/network.hpp"

namespace sennit::sim {

Network::Network(Dice& its) : Network(its, its.one_in(3) && !resuming) {}

Network::Network(Dice& its, bool shared_memory)
    : dice(its),
      character{.shared_memory = shared_memory,
                .prefers_pull = dice.one_in(3),
                .has_nic = !shared_memory && dice.one_in(2),
                .eager_limit = dice.pick({max_inject_size, 2 * max_inject_size}),
                .slice_limit = dice.pick<std::size_t>({300, 2000, 64 << 10}),
                .send_buffer = dice.pick<std::size_t>({1, 500, 20'000}),
                .receive_buffer = dice.pick<std::size_t>({700, 5000, 1 << 20}),
                .longest_step = dice.pick<std::size_t>({200, 3000, 1 << 20})} {}

std::size_t Network::add_process(std::uint16_t port) {
  const std::size_t process = processes_.size();
  processes_.push_back({port});
  for (std::size_t other = 0; other <= process; ++other) {
    pipes_[{other, process}] = pipes_[{process, other}] = {};
    if (!alive(other)) cut(other, process, Errc::peer_died);
  }
  return process;
}

Contact Network::contact(std::size_t process) const {
  return {.port = processes_[process].port, .incarnation = {process + 1, 0}};
}

void Network::flow_through_wires() {
  for (auto& [ends, there] : pipes_) {
    Pipe& back = pipe(ends.second, ends.first);
    if (ends.first >= ends.second || there.ended != Errc::ok ||
        (there.carried == there.accepted && back.carried == back.accepted))
      continue;
    const auto has_room = [&](const Pipe& it) { return it.carried - it.read < character.receive_buffer; };
    wires_.try_emplace(ends, dice, *this, there, back)
        .first->second.flow({has_room(back) || dice.one_in(4), has_room(there) || dice.one_in(4)});
  }
}

void Network::flow() {
  const bool wired = resuming && !character.shared_memory;
  if (wired) flow_through_wires();
  for (auto& [ends, pipe] : pipes_) {
    if (!pipe.opened || pipe.ended != Errc::ok || now_ < pipe.held_until || dice.one_in(3)) continue;
    pipe.announced = true;
    const std::uint64_t limit =
        std::min(wired ? pipe.carried : pipe.accepted, pipe.read + character.receive_buffer);
    pipe.arrived =
        std::max(pipe.arrived, std::min(limit, pipe.arrived + 1 + dice.below(character.longest_step)));
  }
}

void Network::cut(std::size_t one, std::size_t other, Errc how) {
  for (Pipe* each : {&pipe(one, other), &pipe(other, one)}) {
    if (each->ended == Errc::ok) each->ended = how;
  }
}

void Network::remove_process(std::size_t process) {
  processes_[process].alive = false;
  for (std::size_t other = 0; other < processes_.size(); ++other) cut(process, other, Errc::peer_died);
}

std::uint64_t Network::movement() const {
  std::uint64_t sum = 0;
  for (const auto& [ends, pipe] : pipes_) sum += pipe.accepted + pipe.arrived + pipe.read;
  return sum;
}

bool Network::idle() const {
  return std::ranges::all_of(pipes_, [&](const auto& each) {
    const Pipe& pipe = each.second;
    return !alive(each.first.second) || pipe.read == (pipe.ended == Errc::ok ? pipe.accepted : pipe.arrived);
  });
}

}  // namespace sennit::sim
