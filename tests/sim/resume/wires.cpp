#include "sim/resume/wires.hpp"

#include "sim/network.hpp"

namespace sennit::sim {

std::ptrdiff_t Wires::Socket::write(std::span<const Bytes> pieces) {
  if (broken) return -1;
  std::size_t room = wires->socket_buffer_ - std::min(wires->socket_buffer_, unsent.size());
  if (wires->dice_.one_in(8)) room = wires->dice_.below(room + 1);
  std::size_t taken = 0;
  for (Bytes piece : pieces) {
    piece = piece.first(std::min(piece.size(), room - taken));
    unsent.insert(unsent.end(), piece.begin(), piece.end());
    taken += piece.size();
  }
  return static_cast<std::ptrdiff_t>(taken);
}

std::ptrdiff_t Wires::Socket::read(const ReadBuffers& into) {
  if (unread.empty()) return broken ? -1 : 0;
  std::ptrdiff_t total = 0;
  for (const MutableBytes room : {into.direct, into.ahead}) {
    const std::ptrdiff_t size = std::min(std::ssize(room), std::ssize(unread));
    std::copy_n(unread.begin(), size, room.begin());
    unread.erase(unread.begin(), unread.begin() + size);
    total += size;
  }
  return total;
}

std::optional<std::size_t> Wires::Socket::unacknowledged() const {
  return wires->counts_queues_ ? std::optional(unsent.size()) : std::nullopt;
}

ReadBuffers Wires::Side::plan(MutableBytes scratch) {
  direct.resize(wires.dice_.pick<std::size_t>({0, 0, 3, 1000}));
  return {direct, scratch.first(wires.dice_.pick<std::size_t>({7, 100, scratch.size(), scratch.size()}))};
}

bool Wires::Side::on_bytes(Bytes bytes) {
  require(in.carried + bytes.size() <= in.accepted, "a stream has given more than was written");
  require(std::ranges::equal(bytes, Bytes(in.bytes).last(in.accepted - in.carried).first(bytes.size())),
          "a stream is wrong after byte {}", in.carried);
  in.carried += bytes.size();
  return true;
}

Wires::Wires(Dice& dice, const Clock& clock, Pipe& there, Pipe& back)
    : dice_(dice),
      sizes_{.window = dice.pick<std::size_t>({3000, 50'000, 1 << 20}),
             .ack_interval = dice.pick<std::size_t>({1, 500, 3000}),
             .stripe = dice.pick<std::size_t>({200, 3000, 64 << 10}),
             .least_borrowed = dice.pick<std::size_t>({1, 300, 16 << 10})},
      socket_buffer_(dice.pick<std::size_t>({900, 10'000, 1 << 20})),
      most_rails_(dice.pick<std::size_t>({1, 1, 2, 3})),
      counts_queues_(!dice.one_in(5)),
      sides_{Side(*this, clock, there, back), Side(*this, clock, back, there)} {
  for (std::size_t side = 0; side < 2; ++side) sides_[side].identity.contact.incarnation = {side + 1, 0};
}

void Wires::say_hello(Socket& socket, const Hello& hello) {
  std::ranges::copy(bytes_of(net::Greeting{hello}), std::back_inserter(socket.unsent));
}

void Wires::dial() {
  Connection& made = connections_.emplace_back();
  for (Socket& end : made.ends) end.wires = this;
  made.first = !std::exchange(begun_, true);
  made.dialler = dice_.below(2);
  made.route = static_cast<std::uint8_t>(dice_.below(most_rails_));
  constexpr std::size_t hellos = 2 * sizeof(net::Greeting);
  made.life = dice_.below(dice_.pick<std::size_t>({hellos, 2 * hellos, 5000, 50'000, 500'000}));
  say_hello(made.ends[made.dialler],
            sides_[made.dialler].identity.hello_to(sides_[1 - made.dialler].identity.contact.incarnation,
                                                   made.first ? Hello::Kind::greeting : Hello::Kind::resume,
                                                   0, made.route));
}

void Wires::cut(Connection& connection) {
  if (std::exchange(connection.cut, true) || tally == nullptr) return;
  const bool greeted = connection.ends[0].greeted && connection.ends[1].greeted;
  ++(greeted ? tally->in_stream : connection.first ? tally->in_first_hello : tally->in_later_hello);
}

void Wires::carry(Connection& connection) {
  for (std::size_t side = 0; side < 2; ++side) {
    Socket& from = connection.ends[side];
    Socket& to = connection.ends[1 - side];
    // Each side learns of a cut in its own time.
    from.broken |= connection.cut && dice_.one_in(3);
    if (connection.cut || dice_.one_in(4) || to.unread.size() >= socket_buffer_) continue;
    const std::size_t size =
        std::min({from.unsent.size(), connection.life, dice_.one_in(4) ? dice_.below(64) : SIZE_MAX});
    const auto end = from.unsent.begin() + static_cast<std::ptrdiff_t>(size);
    to.unread.insert(to.unread.end(), from.unsent.begin(), end);
    from.unsent.erase(from.unsent.begin(), end);
    if ((connection.life -= size) == 0) cut(connection);
  }
}

void Wires::attach(Connection& connection, std::size_t side) {
  Socket& socket = connection.ends[side];
  resume::ResumableStream& stream = sides_[side].stream;
  for (Connection& old : connections_) {
    if (!old.ends[side].rail || old.route != connection.route || dice_.one_in(4)) continue;
    stream.close(*old.ends[side].rail, resume::SegmentHeader::Kind::leave);
    old.ends[side].broken = old.cut = true;
  }
  stream.reserve_rail();
  stream.attach(socket.rail.emplace(socket, sides_[side].counters, connection.route));
}

void Wires::greet(Connection& connection, std::size_t side) {
  Socket& socket = connection.ends[side];
  if (socket.greeted || socket.finished) return;
  const net::GreetingReader::State state = socket.greeting.read(socket);
  socket.finished = state == net::GreetingReader::State::ended;
  if (state != net::GreetingReader::State::whole) return;
  const Identity& self = sides_[side].identity;
  const Incarnation& other = sides_[1 - side].identity.contact.incarnation;
  const Hello& hello = socket.greeting.hello();
  require((side == connection.dialler ? self.check_answer(hello, other) : self.check(hello)) ==
              Hello::Fault::none,
          "a hello was refused");
  if (side != connection.dialler) say_hello(socket, self.answer_to(other));
  socket.greeted = true;
  attach(connection, side);
}

/// Returns whether anything had come.
bool Wires::read(std::size_t side) {
  for (Connection& each : connections_) greet(each, side);
  std::array<std::byte, 8192> scratch;
  const resume::ResumableStream::Reading reading = sides_[side].stream.read(sides_[side], scratch);
  require(!reading.corrupt, "a stream was found corrupt");
  for (Connection& each : connections_) {
    Socket& socket = each.ends[side];
    if (!socket.rail || socket.rail->in.open) continue;
    sides_[side].stream.detach(*socket.rail);
    socket.rail.reset();
    socket.finished = each.cut = true;
  }
  return reading.worked;
}

void Wires::write(Side& side) {
  resume::ResumableStream& stream = side.stream;
  stream.push();
  if (const Bytes fresh = Bytes(side.out.bytes).last(side.out.accepted - stream.written()); !fresh.empty()) {
    // As the Writer gives them: what it has batched, and then the user's own memory.
    const Bytes all = fresh.first(std::min(fresh.size(), dice_.one_in(4) ? 1 + dice_.below(300) : 100'000));
    const std::size_t batched = dice_.one_in(2) ? dice_.below(all.size() + 1) : 0;
    if (side.buffer.capacity < batched) side.buffer = Chunk(batched);
    copy_bytes(side.buffer.bytes.get(), all.data(), batched);
    std::vector<std::byte> own(all.begin() + static_cast<std::ptrdiff_t>(batched), all.end());
    const bool lent = dice_.one_in(2);
    const bool taken =
        stream.write(std::array{Bytes(side.buffer.bytes.get(), batched), Bytes(own)}, &side.buffer, lent);
    std::fill_n(side.buffer.bytes.get(), std::min(batched, side.buffer.capacity), std::byte{0xee});
    taken&& lent ? void(side.lent.emplace_back(stream.written(), std::move(own)))
                 : void(std::ranges::fill(own, std::byte{0xee}));
  }
  if (!side.lent.empty() && dice_.one_in(4)) stream.release(side.lent.front().first, 1 + dice_.below(5000));
  for (; !side.lent.empty() && stream.has_released(side.lent.front().first); side.lent.pop_front())
    std::ranges::fill(side.lent.front().second, std::byte{0xee});
  stream.acknowledge(dice_.one_in(20));
  if (dice_.one_in(20)) stream.trim();
  require(!stream.lacks_bytes(), "a stream lacks bytes to repeat");
  require(stream.written() - stream.acknowledged() < sizes_.window + 100'000,
          "a stream keeps more than its window");
}

/// A process may exit once its bytes are confirmed, so the other's host must have them all.
void Wires::check_confirmation(std::size_t writer) {
  const std::uint64_t confirmed = sides_[writer].stream.confirm();
  while (read(1 - writer)) {
  }
  require(sides_[1 - writer].stream.received() >= confirmed, "a stream has confirmed bytes that were lost");
}

void Wires::flow(std::array<bool, 2> may_take) {
  connections_.remove_if([](const Connection& it) { return it.ends[0].finished && it.ends[1].finished; });
  const auto whole = static_cast<std::size_t>(std::ranges::count(connections_, false, &Connection::cut));
  if (whole == 0 ? dice_.one_in(2) : whole < most_rails_ && dice_.one_in(30)) dial();
  for (std::size_t side = 0; side < 2; ++side) {
    if (!dice_.one_in(4)) write(sides_[side]);
    for (Connection& each : connections_) carry(each);
    if (may_take[side] && !dice_.one_in(4)) read(side);
  }
  if (dice_.one_in(10)) check_confirmation(dice_.below(2));
}

}  // namespace sennit::sim
