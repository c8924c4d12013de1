#include "sim/datagram_world.hpp"

#include "link/datagram/datagram_path.hpp"
#include "sim/dice.hpp"

namespace sennit::sim {
namespace {

constexpr std::size_t packet_size = 256;
constexpr std::size_t body_size = packet_size - sizeof(DatagramHeader);
constexpr Duration packet_time = 10us;  // On a host's link.

std::byte byte_at(std::uint64_t stream, std::uint64_t offset) {
  return static_cast<std::byte>((offset + stream) * 0x9e3779b97f4a7c15 >> 56);
}

/// Each host's link has a queue in it, which drops what does not fit.
class Switch final : public Clock {
 public:
  struct Character {
    std::size_t odds_of_loss;
    std::size_t odds_of_repeat;
    std::size_t odds_of_delay;
    std::size_t queue;
  };

  Switch(Dice& dice, const Character& character, std::size_t hosts)
      : dice_(dice), it_(character), free_at_(hosts) {}

  void set_queue(std::size_t length) { it_.queue = length; }
  [[nodiscard]] Time now() const override { return now_; }
  [[nodiscard]] Time next_arrival() const { return flying_.empty() ? never : flying_.begin()->first; }

  void send(std::size_t to, Bytes datagram) {
    if (dice_.one_in(it_.odds_of_repeat)) send(to, datagram);
    if (dice_.one_in(it_.odds_of_loss) || free_at_[to] > now_ + packet_time * it_.queue) return;
    free_at_[to] = std::max(free_at_[to], now_) + packet_time;
    const Duration delay =
        1us * (dice_.one_in(it_.odds_of_delay) ? dice_.below(dice_.pick({100U, 20'000U})) : 0);
    flying_.emplace(free_at_[to] + 20us + delay,
                    std::pair(to, std::vector(datagram.begin(), datagram.end())));
  }
  template <typename Receive>
  void advance_to(Time time, Receive receive) {
    for (now_ = std::max(now_, time); next_arrival() <= now_;) {
      const auto arrival = flying_.extract(flying_.begin());
      receive(arrival.mapped().first, arrival.mapped().second);
    }
  }

 private:
  Dice& dice_;
  Character it_;
  Time now_ = Time() + 1h;
  std::vector<Time> free_at_;
  std::multimap<Time, std::pair<std::size_t, std::vector<std::byte>>> flying_;
};

struct Host {
  Host(const Clock& clock, Dice& dice) : demux(pool, clock, dice, true) {}

  PacketPool pool{packet_size, [](MutableBytes) { return PacketPool::Registration(); }};
  Demux demux;
};

/// One end of a stream, with the program that writes and reads it.
class End final : Path::Owner, public DatagramPath {
 public:
  End(Switch& wire, Dice& dice, Host& host, std::size_t to, std::uint64_t length, bool moody)
      : DatagramPath(*this, host.demux), wire_(wire), dice_(dice), to_(to), length_(length), moody_(moody) {}

  void join(End& other) {
    other_ = &other;
    connect(other.local_address()).check();
  }
  void send_more(std::uint64_t bytes) {
    length_ += bytes;
    schedule();
  }
  [[nodiscard]] bool finished() const { return confirmed() == length_; }

  /// Returns when it is next needed.
  Time step() {
    const Time now = wire_.now();
    if (!std::exchange(scheduled_, false) && now < due_) return due_;
    if (moody_ && now >= full_until_ && dice_.one_in(200))
      full_until_ = now + dice_.pick<Duration>({1ms, 300ms});
    for (std::size_t taken = 1; taken > 0 && written_ < length_ && room() > 0; written_ += taken) {
      std::vector<std::byte> bytes(
          std::min(length_ - written_, moody_ ? grain * (1 + dice_.below(40)) : room()));
      for (std::size_t i = 0; i < bytes.size(); ++i) bytes[i] = byte_at(token(), written_ + i);
      taken = write(std::array{Bytes(bytes)});
    }
    due_ = std::min(advance(), full() ? full_until_ : never);
    scheduled_ = false;
    require(room() > 0 || waiting(), "a stream is held up, and nobody would watch its path");
    require(confirmed() <= other_->received_, "bytes were confirmed that have not arrived");
    return due_;
  }

  std::size_t transmissions = 0;  ///< Of datagrams with a body.

 private:
  void on_bytes(Bytes bytes) override {
    for (const std::byte byte : bytes) {
      require(byte == byte_at(other_->token(), received_), "byte {} of a stream is wrong", received_);
      ++received_;
    }
    require(received_ <= other_->written_, "more arrived than was written");
    while_full_ = full() ? while_full_ + bytes.size() : 0;
    require(while_full_ <= window * body_size, "a sender overran a receiver that was full");
  }
  [[nodiscard]] bool full() const override {
    if (wire_.now() >= full_until_) while_full_ = 0;
    return wire_.now() < full_until_;
  }
  void schedule() override { scheduled_ = true; }
  void send_control(Bytes /*message*/) override {}
  void request_report() override {}

  [[nodiscard]] Bytes address() const override { return {}; }
  Status reach(Bytes /*address*/) override { return {}; }
  bool post(const Packet& packet) override {
    if (moody_ && dice_.one_in(50)) return false;
    transmissions += packet.bytes().size() > sizeof(DatagramHeader) ? 1 : 0;
    wire_.send(to_, packet.bytes());
    return true;
  }

  Switch& wire_;
  Dice& dice_;
  std::size_t to_;
  std::uint64_t length_;
  bool moody_;  // It writes in pieces, stops reading now and then, and finds its port full.
  End* other_ = nullptr;
  std::uint64_t written_ = 0;
  std::uint64_t received_ = 0;
  mutable std::size_t while_full_ = 0;
  Time full_until_{};
  Time due_{};
  bool scheduled_ = true;
};

void finish(Switch& wire, std::deque<Host>& hosts, std::deque<End>& ends) {
  const Time start = wire.now();
  while (!std::ranges::all_of(ends, &End::finished)) {
    Time next = never;
    for (End& end : ends) next = std::min(next, end.step());
    if (std::ranges::all_of(ends, &End::finished)) break;
    next = std::min(next, wire.next_arrival());
    require(next < start + 600s, "a stream has stalled");
    wire.advance_to(next, [&](std::size_t host, Bytes datagram) { hosts[host].demux.dispatch(datagram); });
  }
}

}  // namespace

std::uint64_t run_datagrams(std::uint64_t seed, bool verbose) {
  Dice dice(seed);
  // In a pure incast, all that is lost is lost to congestion.
  const bool incast = seed % 8 == 0;
  const std::size_t senders = incast ? 32 : dice.pick<std::size_t>({1, 1, 1, 3, 32});
  const auto odds = [&] { return incast ? 0 : dice.pick<std::size_t>({0, 20, 20, 20, 5}); };
  Switch wire(dice, {odds(), odds(), odds(), dice.pick<std::size_t>({32, 128, 256})}, senders + 1);
  const std::size_t datagrams = incast ? 300 : 1 + dice.below(senders > 3 ? 150 : 1000);
  std::deque<Host> hosts;
  std::deque<End> ends;
  hosts.emplace_back(wire, dice);
  for (std::size_t sender = 1; sender <= senders; ++sender) {
    const std::size_t back = incast ? 0 : dice.pick<std::size_t>({0, 1, datagrams});
    End& far =
        ends.emplace_back(wire, dice, hosts.emplace_back(wire, dice), 0, datagrams * body_size, !incast);
    End& near = ends.emplace_back(wire, dice, hosts[0], sender, back * body_size, !incast);
    far.join(near);
    near.join(far);
  }

  const Time start = wire.now();
  finish(wire, hosts, ends);

  std::size_t sent = 0;
  for (const End& end : ends) sent += end.transmissions;
  const std::size_t needed = senders * datagrams;
  const Duration taken = wire.now() - start;
  if (verbose)
    fmt::print("{} senders: {} transmissions for {} datagrams, in {} us\n", senders, sent, needed,
               taken / 1us);
  require(!incast || sent <= needed * 3 / 2, "an incast took {} transmissions for {} datagrams", sent,
          needed);
  require(!incast || taken <= 4 * needed * packet_time, "an incast left its link idle: it took {} us",
          taken / 1us);
  return sent ^ static_cast<std::uint64_t>(taken.count());
}

std::uint64_t run_incast(std::uint64_t seed, bool verbose) {
  constexpr std::size_t senders = 256;
  Dice dice(seed);
  Switch wire(dice, {0, 0, 0, 0}, senders + 1);
  std::deque<Host> hosts;
  std::deque<End> ends;
  hosts.emplace_back(wire, dice);
  while (hosts.size() <= senders) {
    End& far = ends.emplace_back(wire, dice, hosts.emplace_back(wire, dice), 0, 0, false);
    End& near = ends.emplace_back(wire, dice, hosts[0], hosts.size() - 1, 0, false);
    far.join(near);
    near.join(far);
  }
  // Nothing is lost but what finds no receive buffer.
  wire.set_queue(hosts[0].demux.buffers_wanted());
  // Some have had the receiver to themselves, and so a wide window.
  for (std::size_t sender = 0, wide = dice.pick<std::size_t>({0, 32}); sender < wide; ++sender) {
    ends[2 * sender].send_more(200 * body_size);
    finish(wire, hosts, ends);
  }
  std::size_t needed = 0;
  for (End& end : ends) end.transmissions = 0;
  for (int round = 0; round < 2; ++round) {
    wire.advance_to(wire.now() + 1ms * dice.below(100),
                    [&](std::size_t host, Bytes datagram) { hosts[host].demux.dispatch(datagram); });
    const auto datagrams = dice.pick<std::size_t>({16, 32, 64});
    for (std::size_t sender = 0; sender < senders; ++sender)
      ends[2 * sender].send_more(datagrams * body_size);
    needed += senders * datagrams;
    finish(wire, hosts, ends);
  }
  std::size_t sent = 0;
  for (const End& end : ends) sent += end.transmissions;
  if (verbose) fmt::print("{} senders: {} transmissions for {} datagrams\n", senders, sent, needed);
  require(sent < needed * 21 / 20, "an incast took {} transmissions for {} datagrams", sent, needed);
  return sent;
}

}  // namespace sennit::sim
